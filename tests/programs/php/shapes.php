<?php
// Spends equal time in each way to call something. Usage: php shapes.php [SECONDS]
namespace Shop;

function spin(): int
{
    for ($i = $x = 0; $i < 30000; $i++) $x = ($x * 31 + $i) & 0xFFFFF;
    return $x;
}

trait Priced
{
    public function price() { return spin(); }
}

class Cart
{
    use Priced;
    public static function build() { return spin(); }
    public function __get($name) { return spin(); }
}

function inner() { for (;;) yield spin(); }
function middle() { yield from inner(); }
function outer() { yield from middle(); }
function in_fiber() { for (;;) \Fiber::suspend(spin()); }
function in_extension(string $text) { return md5($text); }
function nested(int $depth) { return $depth ? nested($depth - 1) : spin(); }

$first = fn () => spin();
$second = fn () => spin();
$anonymous = new class { public function nameless() { return spin(); } };
[$cart, $generator, $text] = [new Cart(), outer(), str_repeat("x", 100000)];
$fiber = new \Fiber(in_fiber(...));
$fiber->start();
for ($end = hrtime(true) + ($argv[1] ?? 1) * 1e9; hrtime(true) < $end;) {
    $cart->price();
    Cart::build();
    $cart->missing;
    array_map($first, [1]);
    $second();
    $anonymous->nameless();
    $generator->next();
    $fiber->resume();
    in_extension($text);
    nested(300);
}
