//! The rate of a flow, or of one of its keys.

use crate::model::time::Time;

/// How far a rate may catch up after a late claim. Without it, every delay would lower the rate.
const CATCH_UP_MICROS: i64 = 100_000;

#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub per_second: f64,
    pub burst: Option<u32>,
}

impl Rate {
    fn interval_micros(self) -> i64 {
        ((1e6 / self.per_second).ceil() as i64).max(1)
    }

    /// How long it takes to save up a whole burst.
    pub fn saved_micros(self) -> i64 {
        self.interval_micros() * i64::from(self.burst.unwrap_or(1).saturating_sub(1))
    }
}

/// Spaces starts evenly (the generic cell rate algorithm).
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    interval_micros: i64,
    /// The earliest next start, in microseconds since the epoch.
    pub next_micros: i64,
    /// Set if the starts up to this time may all be made at once, and no more until then.
    pub window_end_micros: Option<i64>,
}

impl Pace {
    /// `waiting_since` is when the oldest waiting job fell due: while it is idle, a flow earns no
    /// more than its burst.
    pub fn new(rate: Rate, next_micros: i64, waiting_since: Time, now: Time) -> Self {
        let (now, interval_micros) = (now.0 * 1000, rate.interval_micros());
        let earliest = (waiting_since.0 * 1000).max(now - CATCH_UP_MICROS) - rate.saved_micros();
        // The upper bound makes a raised rate apply at once.
        Self {
            interval_micros,
            next_micros: next_micros.max(earliest).min(now + interval_micros),
            window_end_micros: None,
        }
    }

    /// A window begins with the first start after the last one has ended.
    pub fn windowed(rate: Rate, next_micros: i64, end_micros: i64, now: Time) -> Self {
        let (now, interval_micros) = (now.0 * 1000, rate.interval_micros());
        let period = rate.saved_micros() + interval_micros;
        let (next_micros, end) = if (now + 1..=now + period).contains(&end_micros) {
            (next_micros.max(end_micros - period), end_micros)
        } else {
            (now, now + period)
        };
        Self { interval_micros, next_micros, window_end_micros: Some(end) }
    }

    /// How many jobs may start now.
    pub fn allowance(&self, now: Time) -> usize {
        let ahead = self.window_end_micros.map_or(now.0 * 1000, |end| end - self.interval_micros)
            - self.next_micros;
        usize::try_from(ahead.div_euclid(self.interval_micros) + 1).unwrap_or(0)
    }

    pub fn spend(&mut self, starts: usize) {
        self.next_micros += self.interval_micros * starts as i64;
    }

    pub fn next_start(&self) -> Time {
        let micros = self.window_end_micros.map_or(self.next_micros, |end| {
            if self.next_micros + self.interval_micros > end { end } else { 0 }
        });
        Time((micros + 999) / 1000)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evenly(per_second: f64) -> Rate {
        Rate { per_second, burst: None }
    }

    #[test]
    fn a_window_allows_its_whole_burst_at_once_and_then_none() {
        let rate = Rate { per_second: 1.5, burst: Some(3) };
        let mut pace = Pace::windowed(rate, 0, 0, Time(1000));
        assert_eq!(pace.allowance(Time(1000)), 3);
        pace.spend(3);
        let at = |now| {
            Pace::windowed(rate, pace.next_micros, pace.window_end_micros.unwrap(), Time(now))
                .allowance(Time(now))
        };
        assert_eq!((at(2999), pace.next_start(), at(3001)), (0, Time(3001), 3));
    }

    #[test]
    fn an_idle_flow_saves_up_no_more_than_its_burst() {
        let (rate, now) = (Rate { per_second: 2.0, burst: Some(5) }, Time(1_000_000));
        let mut pace = Pace::new(rate, 0, now, now);
        assert_eq!(pace.allowance(now), 5);
        pace.spend(5);
        assert_eq!((pace.allowance(now), pace.next_start()), (0, Time(1_000_500)));
    }

    fn starts_in_ten_seconds(rate: f64, ask_every_ms: usize) -> usize {
        let (mut next, mut starts) = (0, 0);
        for now in (1_000_000..1_010_000).step_by(ask_every_ms).map(Time) {
            let mut pace = Pace::new(evenly(rate), next, Time(1_000_000), now);
            let allowed = pace.allowance(now);
            pace.spend(allowed);
            (next, starts) = (pace.next_micros, starts + allowed);
        }
        starts
    }

    #[test]
    fn a_rate_is_reached_and_never_passed() {
        assert_eq!(starts_in_ten_seconds(0.5, 1), 5);
        assert_eq!(starts_in_ten_seconds(10.0, 7), 100);
        assert!((49_900..=50_000).contains(&starts_in_ten_seconds(5000.0, 10)));
    }

    #[test]
    fn late_claims_catch_up_but_idle_time_earns_nothing() {
        assert!((4950..=5000).contains(&starts_in_ten_seconds(500.0, 80)));
        assert!((2450..=2550).contains(&starts_in_ten_seconds(500.0, 200)));
        let now = Time(1_000_000);
        assert_eq!(Pace::new(evenly(500.0), 0, now, now).allowance(now), 1);
    }
}
