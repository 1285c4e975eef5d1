"""Seeded C programs of nests whose bounds, strides and tests follow the outer counters, in loops and callees."""

import generator as shapes

PRELUDE = """\
#include <stdlib.h>
static double field[64];
static int step = 2, shared;
static int least(int a, int b) { return a < b ? a : b; }
static int most(int a, int b) { return a > b ? a : b; }
"""


class Generator(shapes.Generator):
    def number(self, scope, depth=0):
        """Never far beyond a few times n."""
        name, small = self.pick(scope[-1], *scope), self.random.randint(0, 7)
        if depth > 1 or self.random.random() < 0.45:
            return self.pick(name, name, name, "n", f"({name} + {small})", f"(n - {name})", str(small))
        a, b = self.number(scope, depth + 1), self.number(scope, depth + 1)
        return self.pick(
            f"({a} - {b})", f"least({a}, {b})", f"most({a}, {b})", f"({a} / {self.pick(2, 3, -2, 16, 'step')})",
            f"({a} % {self.pick(2, 3, 5, 16)})", f"({a} & {self.pick(1, 3, -4)})", f"({a} >> 1)", f"abs({a} - {b})",
            f"(2 * {name} - n)", f"(({a} + {b}) / 2)", f"((signed char)({name} * 9) / 4)", f"(int)((unsigned){a} % 7u)",
        )  # fmt: skip

    def test(self, scope):
        return f"{self.number(scope)} {self.pick('<', '<=', '==', '!=', '>', '>=')} {self.number(scope)}"

    def loop(self, scope, depth):
        self.names += 1
        i, a, b, by = f"i{self.names}", self.number(scope), self.number(scope), self.pick(1, 1, 1, 2, 3, "step")
        outlives = self.random.random() < 0.2
        self.lines.append(f"int {i};")
        self.lines.append(self.pick(
            f"for ({i} = 0; {i} < n; {i} += {by}) {{", f"for ({i} = 0; {i} {self.pick('<', '<=')} {b}; {i} += {by}) {{",
            f"for ({i} = {a}; {i} < n; {i}++) {{", f"for ({i} = {a}; {i} < {b}; {i} += {by}) {{",
            f"for ({i} = {a}; {i} >= 0; {i} -= {by}) {{", f"for ({i} = 0; {i} != most({b}, 0); {i}++) {{",
            f"{i} = 0; for (unsigned long u = 0, e = most({b}, 0); u < e; u++, {i}++) {{",
        ) if scope[1:] else f"for ({i} = 0; {i} < n; {i}++) {{")  # fmt: skip
        self.block([*scope, i], depth - 1, in_loop=True)
        self.lines.append("}")
        if outlives:
            self.lines.append(f"if ({i} > {self.number(scope)}) field[1] += 1;")

    def block(self, scope, depth, in_loop):
        for _ in range(self.random.randint(1, 2)):
            roll = self.random.random()
            if roll < 0.55 and depth:
                self.loop(scope, depth)
            elif roll < 0.7 and depth and self.functions:
                name, a, b = self.random.choice(self.functions), self.number(scope), self.number(scope)
                self.lines.append(self.pick(
                    f"{{ int t = {a}; if ({name}(&t, {b}, n) > 5) field[2] += 1; }}", f"shared = {a}; {name}(&shared, {b}, n);",
                    f"if ({self.test(scope)}) shared = {a};\n{name}(&shared, {b}, n);",
                ))  # fmt: skip
            elif 0.6 < roll < 0.82:
                self.lines.append(f"if ({self.test(scope)}) {{")
                self.block(scope, depth, in_loop)
                self.lines.append("}")
            elif 0.82 < roll < 0.87 and in_loop:
                self.lines.append(f"if ({self.test(scope)}) {self.pick('break', 'continue', 'continue', 'return 1')};")
            else:
                self.lines.append(f"field[{scope[-1]} & 63] += 1;")

    def program(self):
        for index in range(2):
            self.lines.append(f"int callee{index}(const int *by_address, int k, int n) {{ int m = *by_address;")
            self.loop(["k", "m"], 1)
            self.lines.append(f"return {self.number(['k', 'm'])}; }}")
        self.functions = ["callee0", "callee1"]
        for index in range(4):
            self.lines.append(f"int nest{index}(int n) {{")
            self.loop(["n"], 3)
            self.lines.append("return 0; }")
        main = "int main(int argc, char **argv) { int n = atoi(argv[1]); step += n % 2; nest0(n), nest1(n), nest2(n), nest3(n); }"
        return "\n".join([PRELUDE, *self.lines, main, ""])


def generate_nests(seed):
    return Generator(seed).program()
