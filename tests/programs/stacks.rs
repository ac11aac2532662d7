// Formatting, sorting and maps on two threads, for a third of a second.
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

fn work() -> usize {
    let start = Instant::now();
    let mut total = 0;
    while start.elapsed() < Duration::from_millis(330) {
        let mut words: Vec<String> = (0..200).map(|i| format!("{}", i as f64 * 0.37)).collect();
        words.sort();
        total += words.iter().zip(0..).collect::<BTreeMap<_, u32>>().len();
    }
    total
}

fn main() {
    let other = std::thread::spawn(work);
    println!("{}", work() + other.join().unwrap());
}
