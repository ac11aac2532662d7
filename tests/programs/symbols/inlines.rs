// Spins for argv[1] rounds through iterators and a closure, all inlined.
struct Mixer(u32);

impl Mixer {
    #[inline(always)]
    fn next(&mut self) -> u32 {
        self.0 = (self.0 ^ (self.0 >> 7)).wrapping_mul(1664525).wrapping_add(1);
        self.0
    }
}

#[inline(never)]
fn spin(rounds: u32) -> u32 {
    let mut mixer = Mixer(rounds);
    (0..rounds).map(|_| mixer.next()).filter(|n| n % 3 == 0).fold(0, |a, b| a ^ b)
}

fn main() {
    let rounds = std::env::args().nth(1).and_then(|text| text.parse().ok());
    println!("{}", spin(rounds.unwrap_or(0)));
}
