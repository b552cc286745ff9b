<?php
// chain.php MS: three quarters in heavy and one in light, which C calls by way of a closure.
require __DIR__ . "/workload.php";

class Cart
{
    public static function serve($ms)
    {
        for ($finish = cpu_ms() + $ms; cpu_ms() < $finish;) (new Cart())->total();
    }

    public function total()
    {
        return array_map(function ($item) {
            return $this->heavy() + $this->light();
        }, [1]);
    }

    public function heavy()
    {
        for ($finish = cpu_ms() + 15; cpu_ms() < $finish;)
            for ($done = $sum = 0; $done < 50000; $done++) $sum ^= $done; // heavy's loop
        return $sum ?? 0;
    }

    public function light()
    {
        for ($finish = cpu_ms() + 5; cpu_ms() < $finish;)
            for ($done = $sum = 0; $done < 50000; $done++) $sum ^= $done;
        return $sum ?? 0;
    }
}

if (($argv[2] ?? "") != "at-once") wait_for_start();
Cart::serve($argv[1]);
