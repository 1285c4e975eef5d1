"""Replaces each error arm by one call, so that the messages and clean-up in it are never analysed.

    br i1 %bad, label %complain, label %go    =>    br i1 %bad, label %check.fail, label %go

If the minicore gets there, the real program is run to find out what it has to say.
"""

from loopcast.analysis.control import FAIL
from loopcast.analysis.failures import Failures
from loopcast.ir.model import Module
from loopcast.ir.syntax import suffixed
from loopcast.transform.edit import declare, invoke_to_call, new_block, redirect, remove_unreachable


def isolate_failures(module: Module) -> None:
    failures = Failures(module)
    declare(module, f"declare void {FAIL}()")
    for function in module.defined():
        for block, arms in [(block, failures.error_arms(block)) for block in function.blocks.values()]:
            if arms:
                failure = new_block(function, suffixed(block.name, ".fail"), f"call void {FAIL}()", "unreachable")
                for arm in arms:
                    redirect(block, arm, failure.name)
            elif block.terminator.op == "invoke" and not failures.may_be_caught(block.terminator):
                invoke_to_call(block)
        remove_unreachable(function)
