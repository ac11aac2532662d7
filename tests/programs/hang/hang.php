<?php
// Hangs in the function that its argument names.
function spin() {
    for ($turns = 0; ; $turns++); // spin
}

function nap() {
    sleep(1000); // sleep
}

echo "ready\n";
$argv[1]();
