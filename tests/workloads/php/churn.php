<?php
// churn.php COUNT: outer_N calls inner_N. The code that calls those is freed each time.
require __DIR__ . "/workload.php";

wait_for_start();
for ($number = 0; $number < $argv[1]; $number++) {
    eval("function inner_$number() { spin_for(0.5); } function outer_$number() { inner_$number(); }
          outer_$number();");
}
