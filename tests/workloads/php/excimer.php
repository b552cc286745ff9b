<?php
// As auto_prepend_file: Excimer adds each request's collapsed stacks to the file in $PROFILE.
$profiler = new ExcimerProfiler();
$profiler->setPeriod(0.001);
$profiler->setEventType(EXCIMER_CPU);
$profiler->start();
register_shutdown_function(function () use ($profiler) {
    $profiler->stop();
    file_put_contents(getenv("PROFILE"), $profiler->getLog()->formatCollapsed(), FILE_APPEND);
});
