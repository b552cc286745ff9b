<?php
// What the PHP workloads share. Each says "ready", starts when its stdin ends, and measures work
// in CPU time.

function wait_for_start()
{
    echo "ready\n";
    stream_get_contents(STDIN);
}

function cpu_ms()
{
    $used = getrusage();
    return 1000 * ($used["ru_utime.tv_sec"] + $used["ru_stime.tv_sec"])
        + ($used["ru_utime.tv_usec"] + $used["ru_stime.tv_usec"]) / 1000;
}

function spin($limit = 50000)
{
    for ($done = $sum = 0; $done < $limit; $done++) $sum ^= $done;
    return $sum;
}

function spin_for($ms)
{
    for ($finish = cpu_ms() + $ms; cpu_ms() < $finish;) spin();
}
