<?php
// waits.php: waits for the start, and then naps.
require __DIR__ . "/workload.php";

function sleep_long() { wait_for_start(); }
function nap() { usleep(10000); }

sleep_long();
for (;;) nap();
