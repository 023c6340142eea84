//! Whether vector code keeps the order of every two accesses that meet, where one is a store.
//!
//! Let `a` come before `b` in the scalar loop, and let `a` meet the `b` of `k` iterations earlier. Vector code
//! finishes one vector of iterations before it starts the next, so only `|k| < lanes` matters. If it makes `a`
//! first, it gets `k > 0` wrong; if it makes `b` first, it gets `k <= 0` wrong. Accesses with one step meet at
//! a `k` that follows from the distance between them. Any others must keep apart altogether.

use quillon_alias::{Aliases, Extent};

use super::body::Body;
use super::memory::{Access, Memory};
use super::refusal::{Refusal, Result};
use super::screen::Candidate;

const MAX_CHECKS: usize = 16;
const MAX_CHECKS_FORCED: usize = 128;
/// More lanes than are ever used.
pub(super) const UNLIMITED: u32 = 128;

/// Pairs of accesses in two streams that only their addresses at run time can clear.
pub(super) struct Check {
    pub streams: [usize; 2],
    pairs: Vec<[usize; 2]>,
}

pub(super) struct Dependences {
    pub most_lanes: u32,
    pub checks: Vec<Check>,
    /// How many iterations after a store each load of its data comes.
    pub forwardings: Vec<u32>,
}

/// The values of `k` that vector code gets wrong.
fn wrong_lags(a: &Access, b: &Access, lanes: u32) -> [i64; 2] {
    if a.turn <= b.turn { [1, i64::from(lanes) - 1] } else { [0, 1 - i64::from(lanes)] }
}

/// The least and the greatest distance from the stream of `a` to that of `b` at which they meet with a lag.
fn meeting(a: &Access, b: &Access, step: i64, lag: i64) -> [i64; 2] {
    let level = step * lag + a.offset - b.offset;
    [level - b.size + 1, level + a.size - 1]
}

impl Check {
    /// For streams with one step: bounds on the distances from the first to the second that are unsafe.
    pub(super) fn unsafe_distances(&self, memory: &Memory, lanes: u32) -> [i64; 2] {
        let distances = self.pairs.iter().flat_map(|pair| {
            let [a, b] = pair.map(|index| &memory.accesses[index]);
            let sign = if a.stream == self.streams[0] { 1 } else { -1 };
            wrong_lags(a, b, lanes)
                .into_iter()
                .flat_map(move |lag| meeting(a, b, memory.step(a), lag))
                .map(move |distance| sign * distance)
        });
        distances
            .fold([i64::MAX, i64::MIN], |[least, most], distance| [least.min(distance), most.max(distance)])
    }

    /// The offsets of the first byte that one of the streams accesses in an iteration, and of that after its last.
    pub(super) fn span(&self, memory: &Memory, stream: usize) -> [i64; 2] {
        let own = self
            .pairs
            .as_flattened()
            .iter()
            .map(|&index| &memory.accesses[index])
            .filter(|access| access.stream == stream);
        own.fold([i64::MAX, i64::MIN], |[low, high], access| {
            [low.min(access.offset), high.max(access.offset + access.size)]
        })
    }
}

pub(super) fn analyse(aliases: &mut Aliases, candidate: &Candidate, body: &Body) -> Result<Dependences> {
    let (memory, module, function) = (&body.memory, aliases.module, aliases.function);
    let mut found = Dependences { most_lanes: UNLIMITED, checks: Vec::new(), forwardings: Vec::new() };
    let made = || memory.accesses.iter().enumerate().filter(|(_, access)| access.turn.is_some());
    let whole = |aliases: &Aliases, access: &Access| {
        let mut location = aliases.location(access.inst).expect("an access has a location");
        location.extent = Extent::Anywhere;
        aliases.across(location, candidate.header)
    };
    for (first, a) in made() {
        for (second, b) in made().filter(|&(second, b)| second > first && (a.is_store || b.is_store)) {
            if a.stream == b.stream {
                found.within_stream(a, b, memory.step(a))?;
                continue;
            }
            let is_promised = a.turn <= b.turn
                && [a, b].iter().all(|access| candidate.hints.is_parallel(module, function, access.inst));
            if is_promised || !aliases.may_alias(&whole(aliases, a), &whole(aliases, b)) {
                continue;
            }
            let streams = [a.stream.min(b.stream), a.stream.max(b.stream)];
            match found.checks.iter_mut().find(|check| check.streams == streams) {
                Some(check) => check.pairs.push([first, second]),
                None => found.checks.push(Check { streams, pairs: vec![[first, second]] }),
            }
            if found.checks.len() > if candidate.hints.is_forced { MAX_CHECKS_FORCED } else { MAX_CHECKS } {
                return Err(Refusal::TooManyChecks);
            }
        }
    }
    Ok(found)
}

impl Dependences {
    fn within_stream(&mut self, a: &Access, b: &Access, step: i64) -> Result<()> {
        let meet = |lag: &i64| matches!(meeting(a, b, step, *lag), [least, most] if least <= 0 && 0 <= most);
        // Elements are at most 8 bytes long, so they meet only at lags near this one.
        let level = if step == 0 { 0 } else { (b.offset - a.offset) / step };
        let [near, far] = wrong_lags(a, b, UNLIMITED);
        for lag in (level - 8..=level + 8).filter(meet) {
            if (near.min(far)..=near.max(far)).contains(&lag) {
                self.most_lanes = self.most_lanes.min(lag.unsigned_abs() as u32);
            }
            let (earlier, later) = if lag > 0 { (b, a) } else { (a, b) };
            if earlier.is_store && !later.is_store {
                self.forwardings.extend(u32::try_from(lag.unsigned_abs()));
            }
        }
        if self.most_lanes < 2 { Err(Refusal::Dependence) } else { Ok(()) }
    }
}
