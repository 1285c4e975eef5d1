"""Spells registers and addresses as the source does: `f->nx`, `grid(2)`, `size(a, 1)`."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from math import prod

from loopcast.analysis.addressing import index_steps
from loopcast.analysis.flow import Flow
from loopcast.ir.constants import as_instruction
from loopcast.ir.debug import UNKNOWN_SIZE, Binding, DebugInfo, extent
from loopcast.ir.model import Block, Function, Instruction, Module, Parameter
from loopcast.ir.syntax import integer, plain
from loopcast.ir.types import Layout

ELEMENT_SIZE, FIRST_DIMENSION, DIMENSION, EXTENT = 8, 24, 24, 8  # In a Fortran descriptor, in bytes.
Index = Callable[[str], str]  # Spells a subscript.
_STRUCTS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_DEEPEST = 12


@dataclass(frozen=True)
class Access:
    """Some bytes into what `text` names. `type` is a node of the debug information, or a COMMON block's symbol."""

    text: str
    type: str = ""
    offset: int = 0
    is_pointer: bool = False  # `text` is its address.
    dimensions: int = 0  # How many of a C array's subscripts `text` has.
    is_descriptor: bool = False  # Even though its type does not say so.
    is_data: bool = False  # The elements behind a Fortran descriptor, not the descriptor.


def readable(name: str) -> str:
    """The most that an IR name says about the source."""
    name = re.sub(r"^_Q\w*?E(?=[a-z])|^_ZL?\d+", "", plain(name))
    return re.sub(r"(\.(addr|lcssa|unit\d+|i|\d+))+\d*$", "", name).lstrip("$") or name


class Accesses:
    def __init__(self, module: Module, debug: DebugInfo, flow: Callable[[Function], Flow], optimised: bool) -> None:
        self._module, self._debug, self._flow, self._optimised = module, debug, flow, optimised
        self._layout = Layout(module.structs)
        self._bound: dict[Function, dict[str, list[Binding]]] = {}
        # Each of a function's loops asks the same again.
        self.named, self.held_after = cache(self._named), cache(self._held_after)
        self._assignments, self._times_bound = cache(self._last_assignments_first), cache(self._count_bindings)

    def is_own(self, binding: Binding) -> bool:
        """Whether the variable can be seen where the function's loops are."""
        fields = self._debug.fields(binding.variable)
        name = fields.get("name", ".")
        is_written = name == "this" or not ("Artificial" in fields.get("flags", "") or name.startswith(("_Q", ".")))
        return is_written and (self._optimised or not binding.is_inlined)

    def bindings(self, function: Function) -> dict[str, list[Binding]]:
        """By value."""
        if function not in self._bound:
            found = self._bound[function] = {}
            for instruction in function.instructions():
                for binding in self._debug.bindings(instruction) if instruction.records else ():
                    found.setdefault(binding.value if binding.part is None else binding.operand, []).append(binding)
        return self._bound[function]

    def _held_after(self, block: Block) -> list[tuple[str, Access]]:
        """Each variable's value at the end of the block. Of two names for one value, the better comes later."""
        function, held = block.function, dict[str, str]()
        dominators = [block]
        while dominators[-1] is not function.entry:
            dominators.append(self._flow(function).dominator[dominators[-1]])
        for binding in (binding for each in dominators for binding in self._assignments(each)):
            held.setdefault(binding.variable, binding.value)
        # The one that is assigned less often is the more likely to hold it still.
        times = self._times_bound(function)
        return [(held[each], self.named(each)) for each in sorted(held, key=lambda each: -times[each])]

    def _last_assignments_first(self, block: Block) -> list[Binding]:
        bound = [binding for each in block.instructions if each.records for binding in self._debug.bindings(each)]
        return [each for each in reversed(bound) if not each.is_address and self.is_own(each)]

    def _count_bindings(self, function: Function) -> Counter[str]:
        return Counter(binding.variable for listed in self.bindings(function).values() for binding in listed)

    def _named(self, variable: str) -> Access:
        fields = self._debug.fields(variable)
        return Access(fields.get("name", ""), fields.get("type", ""))

    def variable(self, function: Function, value: str, *, is_address: bool = False) -> Access | None:
        bindings = self.bindings(function).get(value, ()) if value[0] == "%" else ()
        found = [each for each in bindings if each.is_address == is_address and self.is_own(each)]
        if not (best := min(found, key=lambda each: (each.part is not None, each.is_inlined), default=None)):
            return None
        if best.part is None:
            return self.named(best.variable)
        part = replace(self.named(best.variable), offset=best.part)
        field = part if is_address else self._innermost(function, part)
        return None if not is_address and (field.offset or self._is_wider(function, value, field)) else field

    def _is_wider(self, function: Function, value: str, field: Access) -> bool:
        """One register may hold several fields."""
        made = self._flow(function).definitions.get(value)
        return not made or self._layout.size(made.type) != self._debug.size(field.type)

    def _innermost(self, function: Function, access: Access) -> Access:
        while inner := self._inner(function, access):
            access = inner
        return access

    def register(self, function: Function, at: object, index: Index = str, depth: int = 0) -> Access | None:
        """The variable that holds a value, or else the place that it is loaded from."""
        if not isinstance(at, Instruction | Parameter) or not at.name:
            return None
        if found := self.variable(function, at.name):
            return found
        if isinstance(at, Parameter) or at.op == "extractvalue":
            return self._length(function, at.name) if self._debug.is_fortran(function) else None
        if at.op == "phi" and len(set(at.args)) == 1 and depth < _DEEPEST:
            return self.register(function, self._flow(function).definitions.get(at.args[0]), index, depth + 1)
        return self.scalar(function, at.args[0], 0, index, depth) if at.op == "load" else None

    def _length(self, function: Function, value: str) -> Access | None:
        """flang keeps the length of a dummy string in a variable of its own."""
        debug, bound = self._debug, self.bindings(function)
        lengths = {each.variable for each in bound.get(value, ())}
        for binding in (each for listed in bound.values() for each in listed) if lengths else ():
            if debug.fields((named := self.named(binding.variable)).type).get("stringLength") in lengths:
                return Access(f"len({named.text})")
        return None

    def is_unsigned(self, function: Function, at: object) -> bool:
        if self._debug.is_fortran(function):
            return False
        found = self.register(function, at)
        if not found and isinstance(at, Instruction):
            stores = (user for user in self._flow(function).users.get(at.name, ()) if user.op == "store")
            found = next((self.scalar(function, each.args[1]) for each in stores if each.args[0] == at.name), None)
        encoding = self._debug.fields(self._debug.bare(found.type)).get("encoding", "") if found else ""
        return "unsigned" in encoding

    def pointee(self, access: Access) -> str:
        return self._debug.fields(self._debug.bare(access.type)).get("baseType", "")

    def scalar(
        self, function: Function, address: str, offset: int = 0, index: Index = str, depth: int = 0
    ) -> Access | None:
        found = self.address(function, address, index, depth + 1)
        if not found:
            return None
        found = self._innermost(function, replace(found, offset=found.offset + offset))
        if found.is_pointer:
            return Access(f"*({found.text} + {found.offset})" if found.offset else f"*{found.text}", found.type)
        return replace(found, text=f"*(&{found.text} + {found.offset})", offset=0) if found.offset else found

    def address(self, function: Function, value: str, index: Index = str, depth: int = 0) -> Access | None:
        debug = self._debug
        if value[0] == "@":
            if value in debug.common_variables:
                return Access(readable(value), value)
            listed = debug.variables(self._module.globals[value]) if value in self._module.globals else ()
            return self.named(listed[0][1]) if listed else Access(readable(value))
        if found := self.variable(function, value, is_address=True):
            return found
        at = self._flow(function).definitions.get(value) or as_instruction(value)
        if depth > _DEEPEST or not at:
            return None
        if pointer := self.register(function, at, index, depth):
            if pointer.is_data:
                return pointer
            tag = debug.fields(debug.bare(pointer.type)).get("tag", "")
            is_explicit = "reference" not in tag and not debug.is_fortran(function)
            return Access(pointer.text, self.pointee(pointer), is_pointer=is_explicit)
        if isinstance(at, Instruction) and at.op == "getelementptr":
            base = self.address(function, at.args[0], index, depth + 1)
            return base and self._indexed(function, base, at, index)
        if function.subprogram:
            return self._dummy_array(function, at) if isinstance(at, Parameter) else None
        return Access(readable(value), is_pointer=isinstance(at, Parameter) or at.op != "alloca")

    def _dummy_array(self, function: Function, parameter: Parameter) -> Access | None:
        """flang names only the elements of a contiguous dummy, not its descriptor."""
        debug, number = self._debug, str(function.parameters.index(parameter) + 1)
        for binding in (each for listed in self.bindings(function).values() for each in listed):
            if debug.fields(binding.variable).get("arg") == number and not binding.is_inlined:
                return replace(self.named(binding.variable), is_descriptor=True) if debug.is_fortran(function) else None
        return None

    def _indexed(self, function: Function, access: Access, gep: Instruction, index: Index) -> Access | None:
        steps = list(index_steps(gep, self._layout))
        field = re.sub(r"\d*(\..*)?$", "", plain(gep.name or "%"))
        if not access.type and gep.detail[0] == "%" and len(steps) == 2 and steps[0][0] == "0" and len(field) > 1:
            return Access(self._member(function, access, field))  # clang names an address after its field.
        for operand, _, size, _ in steps:
            if (count := integer(operand)) is not None:
                access = replace(access, offset=access.offset + count * size)
            else:
                access = self._element(function, access, operand, size, index)
        return access

    def _element(self, function: Function, access: Access, operand: str, size: int, index: Index) -> Access:
        debug = self._debug
        while not (access.is_pointer and debug.size(access.type) == size):
            is_array = debug.fields(debug.bare(access.type)).get("tag") == "DW_TAG_array_type"
            if is_array and debug.is_fortran(function):
                subscripts = self._subscripts(self._flow(function), operand)
                is_whole = len(subscripts) == len(debug.elements(debug.bare(access.type))) and not access.offset
                listed = ", ".join(map(index, subscripts)) if is_whole else "..."
                return Access(f"{access.text}({listed})", self.pointee(access))
            if is_array and not access.is_pointer and self._stride(access) == size:
                return self._subscripted(access, index(operand), size)
            if not (inner := self._inner(function, access)):
                return Access(f"{access.text}[{index(operand)}]")
            access = inner
        more, rest = divmod(access.offset, size or 1)
        return Access(f"{_container(access.text)}[{index(operand)}{f' + {more}' * bool(more)}]", access.type, rest)

    def _subscripts(self, flow: Flow, offset: str) -> list[str]:
        """flang adds up (subscript - lower bound) * stride, the last dimension first."""
        made = flow.instruction(offset)
        if made and made.op == "add":
            return self._subscripts(flow, made.args[1]) + self._subscripts(flow, made.args[0])
        if made and made.op == "mul":
            return ["1"] if made.args[0] == "0" else self._subscripts(flow, made.args[0])
        return [made.args[0]] if made and made.op == "sub" else []

    def _stride(self, access: Access) -> int:
        later = self._debug.elements(self._debug.bare(access.type))[access.dimensions + 1 :]
        return self._debug.size(self.pointee(access)) * prod(map(extent, later))

    def _subscripted(self, access: Access, index: str, stride: int) -> Access:
        more, rest = divmod(access.offset, stride)
        text = f"{access.text}[{' + '.join(filter(None, (index, str(more) * (more != 0 or not index))))}]"
        if access.dimensions + 1 < len(self._debug.elements(self._debug.bare(access.type))):
            return Access(text, access.type, rest, dimensions=access.dimensions + 1)
        return Access(text, self.pointee(access), rest)

    def _member(self, function: Function, access: Access, name: str) -> str:
        if access.text == "this" or not name:
            return name or access.text
        return access.text + ("->" if access.is_pointer else "%" if self._debug.is_fortran(function) else ".") + name

    def _inner(self, function: Function, access: Access) -> Access | None:
        """One step into the field or element that holds the offset."""
        debug, offset = self._debug, access.offset
        if access.type.startswith("@"):
            return self._in_common(function, access)
        type_ = debug.fields(node := debug.bare(access.type))
        if access.is_pointer and 0 < (size := debug.size(node)) < UNKNOWN_SIZE:
            is_element = _container(access.text) != access.text or type_.get("tag") == "DW_TAG_array_type"
            if is_element or not 0 <= offset < size:
                return Access(f"{_container(access.text)}[{offset // size}]", node, offset % size)
        if type_.get("tag") in _STRUCTS:
            if not (found := debug.member_at(node, offset)):
                return None
            start, member = found
            name = member.get("name", "")
            return Access(
                self._member(function, access, name), member["baseType"], offset - start, access.is_pointer and not name
            )
        if type_.get("tag") != "DW_TAG_array_type" or access.is_pointer:
            return None
        if not debug.is_fortran(function):
            return self._subscripted(access, "", self._stride(access) or 1)
        return self._in_fortran_array(access, node)

    def _in_common(self, function: Function, access: Access) -> Access | None:
        debug = self._debug
        members = [
            (debug.fields(debug.fields(variable)["scope"]).get("scope") == function.subprogram, start, variable)
            for start, variable in debug.common_variables[access.type]
            if start <= access.offset < start + debug.size(debug.fields(variable)["type"])
        ]
        if not members:
            return None
        _, start, variable = max(members)
        return replace(self.named(variable), offset=access.offset - start)

    def _in_fortran_array(self, access: Access, node: str) -> Access | None:
        debug, dimensions = self._debug, self._debug.elements(node)
        if access.is_data:
            return None
        if "dataLocation" in debug.fields(node) or access.is_descriptor:
            dimension, field = divmod(access.offset - FIRST_DIMENSION, DIMENSION)
            if dimension < 0:
                return None if access.offset else replace(access, is_data=True)
            which = f", {dimension + 1}" * (len(dimensions) > 1 or field != EXTENT)
            return Access(f"{('lbound', 'size', 'stride')[field // EXTENT]}({access.text}{which})")
        position, rest = divmod(access.offset, debug.size(self.pointee(access)) or 1)
        subscripts = []
        for each in dimensions:
            position, within = divmod(position, extent(each) or 1)
            subscripts.append(str(within + (integer(each.get("lowerBound", "1")) or 0)))
        return Access(f"{access.text}({', '.join(subscripts)})", self.pointee(access), rest)


def _container(text: str) -> str:
    """A `std::vector` is indexed through its first pointer."""
    return re.sub(r"^(.*)(?:\.|(->))_M_impl\._M_start$", lambda found: f"(*{found[1]})" if found[2] else found[1], text)
