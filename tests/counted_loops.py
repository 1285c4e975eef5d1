"""Seeded C programs whose loops have formulas, most of them: every step, test and type, with calls and memory between.

They take three small integers of either sign, and are free of undefined behaviour.
"""

import generator as shapes

PRELUDE = """\
#include <stdlib.h>
struct grid { double weight; int size; int edge[3]; };
static struct grid first = {0.5, 4, {1, 2, 3}}, *heap;
static int g = 6;
static volatile double sink;
static double line[64];
static int smaller(int a, int b) { return a < b ? a : b; }
__attribute__((noinline)) static void put(int *where, int value) { *where = value; }
__attribute__((noinline)) static int size_of(const struct grid *grid) { return grid->size; }
"""


class Generator(shapes.Generator):
    def number(self, scope):
        name = self.random.choice(scope)
        return self.pick(
            name, name, name, name, str(self.random.randint(0, 9)), f"({name} {self.pick('+', '-')} {self.pick(1, 2, *scope)})",
            self.pick("g", "first.size", "heap->size", "heap->edge[1]", "size_of(heap)"),
            lambda: self.pick(f"smaller({name}, {self.number(scope)})", f"({name} / 2)", f"({name} % 3)", f"({name} >> 1)", f"(2 * {name})"),
        )  # fmt: skip

    def test(self, scope):
        plain = f"{self.number(scope)} {self.pick('<', '<=', '==', '!=', '>', '>=')} {self.number(scope)}"
        return self.pick(plain, plain, f"{scope[-1]} % {self.pick(2, 11)} == 0", lambda: f"({plain} {self.pick('&&', '||')} {self.test(scope)})")  # fmt: skip

    def loop(self, scope, depth):
        self.names += 1
        i, a, b = f"i{self.names}", self.number(scope), self.number(scope)
        step, end = self.pick(1, 1, 2, 3, "(m & 3) + 1"), "}"
        head = self.pick(
            *[f"for (int {i} = {a}; {i} {self.pick('<', '<=')} {b}; {i} += {step}) {{"] * 3,
            *[f"for (int {i} = 0; {i} < {b}; {i}++) {{"] * 4,
            f"for (long {i} = {a}; {i} {self.pick('>', '>=')} {b}; {i} -= {step}) {{",
            f"for (int {i} = {a}; {i} {self.pick('> 0', '!= 0', '>= 3')}; {i} /= {self.pick(2, 3, 4)}) {{",
            f"for (int t{i} = {a}; t{i} < {scope[0]}; t{i} += {step})\nfor (int {i} = t{i}; {i} < smaller(t{i} + {step}, {scope[0]}); {i}++) {{",
            f"for (int d{i} = 0; d{i} < 3; d{i}++) {{ int {i} = heap->edge[d{i}];",
            f"for (int {i} = {self.pick(1, 3)}; {i} {self.pick('<', '<=')} {b}; {i} {self.pick('*= 2', '<<= 1', '*= 3')}) {{",
            f"for (int {i} = 0; {i} < {a} && {i} <= {b}; {i}++) {{",
            f"for (unsigned char c{i} = 250 + ({a} & 7); c{i} != 9; c{i}++) {{ int {i} = c{i} & 15;",
            f"for (unsigned u{i} = ({a} & 7) - 1; u{i} < 8; u{i}--) {{ int {i} = u{i};",
            f"for (size_t u{i} = {a} & 3; u{i} < (size_t)({b} & 15); u{i} += {self.pick(1, 2, 3)}) {{ int {i} = u{i};",
            f"for (double *p{i} = line, *e{i} = line + ({b} & 15); p{i} != e{i}; p{i}++) {{ int {i} = p{i} - line;",
            f"int {i} = {a} & 7; while ({i}--) {{",
            f"int {i}; for (put(&{i}, {a}); {i} < {b}; {i}++) {{",
            f"int {i} = {a}; do {{",
        )
        if head.endswith("do {"):
            end = f"}} while (++{i} < {b});"
        self.lines.append(head)
        self.block([*scope, i], depth + 1)
        self.lines.append(end)
        if head.startswith("int"):
            scope.append(i)

    def block(self, scope, depth):
        for _ in range(self.random.randint(1, 3 - (depth > 1))):
            roll = self.random.random()
            if roll < 0.55 and depth < 3:
                self.loop(scope, depth)
            elif roll < 0.67 and depth < 3:
                self.lines.append(f"if ({self.test(scope)}) {{")
                self.block(scope[:], depth + 1)
                self.lines.append("}")
            elif roll < 0.685:
                self.lines.append(
                    f"if ({self.test(scope)}) {self.pick('return', 'exit(0)', 'break', 'continue', 'continue')};"
                )
            elif roll < 0.78 and self.functions and depth < 2:
                self.lines.append(f"{self.random.choice(self.functions)}({self.number(scope)}, {self.number(scope)});")
            elif roll < (0.82 if depth else 0.97):
                value = f"{self.number(scope)} % 12"
                self.lines.append(self.pick(f"g = {value};", f"put(&heap->size, {value});", f"heap->edge[{self.pick(0, 1, 'm & 1')}] = {value};", "first = *heap;", f"for (int d = 0; d < 3; d++) heap->edge[d] = {value} + d;"))  # fmt: skip
            else:
                self.lines.append("sink = sink + 1;")


def generate(seed):
    generator = Generator(seed)
    for index in range(4):
        generator.lines.append(f"__attribute__((noinline)) static void f{index}(int n, int m) {{ do {{")
        generator.block(["n", "m"], 0)
        generator.lines.append("} while (0); }")
        generator.functions = ["f0"]
    return PRELUDE + "\n".join(generator.lines) + """
int main(int argc, char **argv) {
  int a = atoi(argv[1]);
  int b = atoi(argv[2]);
  int c = atoi(argv[3]);
  heap = malloc(sizeof *heap);
  *heap = first;
  heap->size = c;
  f1(a, b);
  f2(b, 5);
  f3(c, a);
}
"""  # fmt: skip
