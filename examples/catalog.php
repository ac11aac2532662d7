<?php
// Counts the products on some pages. It is slow because it copies the whole list for every page.
function fetchPage(int $page): array
{
    return range($page * 10, $page * 10 + 9);
}

function allProducts(int $pages): array
{
    $products = [];
    for ($page = 0; $page < $pages; $page++) {
        $products = array_merge($products, fetchPage($page));
    }
    return $products;
}

echo count(allProducts(7000)), "\n";
