<?php
// For each line "NUMBER MS", compiles a chain of functions with that number, and works in it.
const DEPTH = 20;

function work($ms)
{
    for ($end = hrtime(true) + $ms * 1e6; hrtime(true) < $end;) {
        array_sum(range(1, 1000));
    }
}

while ([$number, $ms] = fscanf(STDIN, "%s %d")) {
    $callee = "work";
    for ($level = 0; $level < DEPTH; $level++) {
        eval("function soak_php_{$number}_$level(\$ms) { $callee(\$ms); }");
        $callee = "soak_php_{$number}_$level";
    }
    $callee($ms);
}
