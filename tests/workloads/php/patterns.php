<?php
// patterns.php MS: two callers take turns at a compiled pattern, each above the other's old frames.
require __DIR__ . "/workload.php";

function find($text) { return preg_match('/([a-f]+) (\d+)[x-z]/', $text); }
function change($text) { return preg_replace('/([a-f]+) (\d+)[x-z]/', "", $text); }

$text = str_repeat("abc 12 ", 2000) . "x";
wait_for_start();
for ($finish = cpu_ms() + $argv[1]; cpu_ms() < $finish;) {
    find($text);
    change($text);
}
