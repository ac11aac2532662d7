<?php
function later($n) {
    $total = 0;
    for ($i = 0; $i < $n; $i++) $total = ($total * 31 + $i) & 0xffff;
    return $total;
}

mkdir("daemonize");
$result = later(50000000);
file_put_contents("result", $result);
echo $result, "\n";
exit(3);
