<?php
// rarities.php MS: works for that long under each of the less usual kinds of frame.
namespace Shop;

require __DIR__ . "/workload.php";
define("MS", $argv[1]);

function produce() { spin_for(MS); yield 1; }
function relay() { yield from produce(); }
function delegate() { yield from relay(); }
function chain($depth) { yield from $depth ? chain($depth - 1) : produce(); }
function consume() { foreach (delegate() as $item); }
function load() { include __DIR__ . "/included.php"; }
function in_fiber() { spin_for(MS); }
function 合計() { spin_for(MS); }

function descend($depth)
{
    if (!$depth) return spin_for(MS);
    return $depth % 25 ? descend($depth - 1) : array_map('Shop\descend', [$depth - 1]);
}

wait_for_start();
consume();
foreach (chain(62) as $item);
foreach (chain(100) as $item);
load();
合計();
descend(500);
(new class { public function nameless() { spin_for(MS); } })->nameless();
if (class_exists("Fiber")) (new \Fiber('Shop\in_fiber'))->start();
