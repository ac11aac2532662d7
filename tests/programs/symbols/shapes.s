/* Symbols of every awkward shape, each part 16 bytes long. It is never run. */
        .macro function name, size
        .type \name, %function
        .size \name, \size
\name:
        .endm

        .text
        .globl __write, exported_label, outer, free, cfree, sized
        .weak write
        function __GI___write, 16
        function __write, 16
        function write, 16
label_at_write:
        .skip 16
        function cfree, 16
        function free, 16
        .skip 16
        function sized, 16
        .skip 16
        .skip 16                /* a gap */
exported_label:
        .skip 16
        function hidden, 16
        .skip 16
        function outer, 64
        .skip 16
        function inner, 16
        .skip 16
        .skip 16
label_in_outer:
        .skip 16
last_label:
        .skip 16

        .section other_text, "ax"
        .skip 16                /* nameless, in another section */
