//! Shared by the Rust workloads. Each takes a number of rounds (default 1), and prints a running
//! checksum after each phase of the last round, so that a wrong line points at a phase.

const SYLLABLES: [&str; 16] =
    ["an", "ter", "qui", "lo", "ing", "re", "st", "o", "ma", "the", "ex", "ul", "Con", "i", "dé", "φη"];

pub struct Workload {
    checksum: u64,
    random_state: u128,
    last_round: bool,
}

impl Workload {
    pub fn run(round: fn(&mut Self)) {
        let rounds: u32 = std::env::args().nth(1).map_or(1, |text| text.parse().unwrap());
        let mut workload = Self { checksum: 1, random_state: 0x9e37_79b9_7f4a_7c15, last_round: false };
        for number in 1..=rounds {
            workload.last_round = number == rounds;
            round(&mut workload);
        }
    }

    pub fn mix(&mut self, value: usize) {
        self.checksum = (self.checksum ^ value as u64).wrapping_mul(0x100_0000_01b3).rotate_left(23);
    }

    pub fn mix_text(&mut self, text: &str) {
        let (words, rest) = text.as_bytes().as_chunks();
        words.iter().for_each(|&word| self.mix(usize::from_le_bytes(word)));
        rest.iter().for_each(|&byte| self.mix(byte.into()));
    }

    /// Runs `action`, and mixes in whether it panicked.
    pub fn mix_unwind(&mut self, action: impl FnOnce(&mut Self)) {
        let hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(|_| ()));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| action(self)));
        std::panic::set_hook(hook);
        self.mix(outcome.is_err().into());
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.random_state = self.random_state.wrapping_mul(0xda94_2042_e4dd_58b5);
        (((self.random_state >> 64) * limit as u128) >> 64) as usize
    }

    /// Words from a skewed vocabulary, with some numbers and punctuation.
    pub fn prose(&mut self, words: usize) -> String {
        let mut text = String::new();
        for _ in 0..words {
            let limit = 1 + self.below(4096);
            let word = self.below(limit);
            text.extend((0..=word.max(1).ilog(16)).map(|digit| SYLLABLES[word >> (4 * digit) & 15]));
            match self.below(60) {
                0 => text += "@",
                1 => text += &format!(" {}-{:02} ", 1900 + word % 200, word % 13),
                2..5 => text += ".\n",
                _ => text += " ",
            }
        }
        text
    }

    pub fn end_phase(&self, name: &str) {
        if self.last_round {
            println!("{name} {:016x}", self.checksum);
        }
    }
}
