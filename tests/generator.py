"""Seeded C programs of loops, calls, aliases and real-number payloads, free of undefined behaviour.

Built with -DTALLY, each prints how often its own loops were reached and iterated: a count that owes nothing
to loopcast. Each loop is on a line of its own.
"""

import random

PRELUDE = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef TALLY
static unsigned long tally[4000][2];
#define REACH tally[__LINE__][0]++;
#define BEGIN tally[__LINE__][1]++;
static void report(void) {
  for (int i = 0; i < 4000; i++) if (tally[i][0]) printf("loop %d %lu %lu\\n", i, tally[i][0], tally[i][1]);
}
#else
#define REACH
#define BEGIN
static void report(void) {}
#endif
struct box { int size; double field[32]; int index[32]; int other; };
static struct box first, second, *current = &first;
static int g0 = 3, g1 = 5, *alias = &g0;
static double *heap, level = 0.5;
static int smaller(int a, int b) { return a < b ? a : b; }
static void put(int *where, int value) { *where = value & 15; }
"""


class Generator:
    def __init__(self, seed):
        self.random, self.lines, self.names, self.functions = random.Random(seed), [], 0, []

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def number(self, scope):
        """An int between -64 and 64."""
        return self.pick(
            lambda: str(self.random.randint(0, 19)), lambda: self.random.choice(scope), lambda: self.random.choice(scope),
            lambda: self.pick("g0", "g1", "*alias", "current->size", "first.other", "n"),
            lambda: f"smaller({self.number(scope)}, {self.number(scope)})",
            lambda: f"(({self.number(scope)} {self.pick('+', '-', '*')} {self.number(scope)}) % {self.pick(3, 9, 16, 23)})",
            lambda: self.pick(f"({self.random.choice(scope)} / 9)", f"current->index[{self.slot(scope)}]", "n", "n"),
        )  # fmt: skip

    def slot(self, scope):
        return f"{self.random.choice(scope)} & 31"

    def real(self, scope):
        return self.pick(f"current->field[{self.slot(scope)}]", f"heap[{self.slot(scope)}]", "level")

    def test(self, scope):
        comparison = self.pick("<", "<=", "==", "!=", ">", ">=")
        return self.pick(
            lambda: f"{self.number(scope)} {comparison} {self.number(scope)}",
            lambda: f"{self.random.choice(scope)} {comparison} {self.number(scope)}",
            lambda: f"{self.real(scope)} > {self.random.random():.2f}",
            lambda: f"({self.test(scope)} {self.pick('&&', '||')} {self.test(scope)})",
        )

    def loop(self, scope, depth):
        self.names += 1
        i, a, b, step = (
            f"i{self.names}",
            self.number(scope),
            self.number(scope),
            self.pick(1, 1, 2, 7, "n % 4 + 1"),
        )
        inner, end = [*scope, i, i], "}"
        head = self.pick(
            f"for (int {i} = {a}; {i} {self.pick('<', '<=')} {b}; {i} += {step}) {{",
            f"for (int {i} = 0; {i} < {b}; {i}++) {{",
            f"for (int {i} = 0; {i} < n; {i}++) {{",
            f"for (int {i} = {a}; {i} {self.pick('>', '>=')} {b}; {i} -= {step}) {{",
            f"for (int {i} = {a}; {i} > 0; {i} /= 2) {{",
            f"for (int {i} = 0; {i} < 12 && {self.test(inner)}; {i}++) {{",
            f"for (int {i} = {a}, e{i} = {i} + 8; {i} < smaller(e{i}, n); {i}++) {{",
            f"for (unsigned char c{i} = 245 + ({a} & 7); c{i} != 9; c{i}++) {{ int {i} = c{i} & 31;",
            f"for (double *p{i} = heap, *e{i} = heap + ({b} & 31); p{i} != e{i}; p{i}++) {{ int {i} = p{i} - heap;",
            f"int {i} = {a}; do {{",
        )
        if head.endswith("do {"):
            end = f"}} while (++{i} < {b});"
        self.lines.append(f"REACH {head} BEGIN")
        self.block(inner, depth + 1, in_loop=True)
        self.lines.append(end)
        if head.endswith("do {"):
            self.lines.append(f"put(&first.other, {i});")

    def block(self, scope, depth, in_loop):
        for _ in range(self.random.randint(1, 3)):
            roll = self.random.random()
            if roll < 0.42 and depth < 3:
                self.loop(scope, depth)
            elif roll < 0.52 and depth < 4:
                self.lines.append(f"if ({self.test(scope)}) {{")
                self.block(scope, depth + 1, in_loop)
                self.lines.append("}")
            elif roll < 0.58 and in_loop:
                self.lines.append(f"if ({self.test(scope)}) {self.pick('break', 'continue', 'return')};")
            elif roll < 0.66 and self.functions and depth < 2:
                self.lines.append(f"{self.random.choice(self.functions)}({self.number(scope)}, n);")
            elif roll < 0.88:
                self.lines.append(f"{self.real(scope)} = 0.6 * {self.real(scope)} + 0.01 * {self.number(scope)};")
            else:
                value = self.number(scope)
                self.lines.append(self.pick(
                    f"put({self.pick('&g0', '&g1', 'alias', '&current->size')}, {value});",
                    f"current->index[{self.slot(scope)}] = {value} & 15;", f"alias = {self.pick('&g0', '&g1', '&second.size')};",
                    "current = current == &first ? &second : &first;", "memcpy(&second, &first, sizeof first);",
                    f"g1 = {self.real(scope)} > 0.3;", "g0 = rand() % 9;", "free(malloc(64));",
                ))  # fmt: skip

    def program(self):
        for index in range(4):
            self.lines.append(f"static void f{index}(int k, int n) {{")
            self.block(["k", "n"], 0, in_loop=False)
            self.lines.append("}")
            self.functions = [f"f{index}"] if not index else self.functions
        return PRELUDE + "\n".join(self.lines) + """
int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  heap = calloc(32, sizeof *heap);
  first.size = 4, second.size = 11;
  f1(2, n), f2(13, n), f3(7, n);
  printf("%g\\n", level + heap[3] + first.field[2]);
  report();
}
"""  # fmt: skip


def generate(seed):
    return Generator(seed).program()
