//! The fold over one key's events, which decides its rows from what every standing load said of it.
//!
//! A history stores only changes, so what the loads said is first recovered from the key's timeline:
//!
//! - a snapshot said what the timeline shows at its time: a value if that is within its `--where`, and
//!   otherwise that the key was absent from there;
//! - a partial load or feed said what its rows say, and at each of its echoes what the timeline shows.
//!
//! The retired load's claims are then left out, the arriving one's are added, and all are replayed in time order.

use arrow::buffer::BooleanBuffer;
use hashdiff_core::Time;
use hashdiff_core::diff::Change;

use crate::history::LoadId;

/// Where an event comes from, and what it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Stored(Change),
    Echo,
    /// The arriving load has this row.
    Value,
    /// The arriving load deletes the key.
    Delete,
    /// The arriving snapshot lacks the key.
    Absent,
}

impl Kind {
    pub(super) const ALL: [Self; 7] = [
        Self::Stored(Change::Insert),
        Self::Stored(Change::Update),
        Self::Stored(Change::Delete),
        Self::Echo,
        Self::Value,
        Self::Delete,
        Self::Absent,
    ];

    pub(super) fn is_arriving(self) -> bool {
        matches!(self, Self::Value | Self::Delete | Self::Absent)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub(super) time: Time,
    pub(super) kind: Kind,
    /// The row that has its values, among the stored and the arriving ones.
    pub(super) row: usize,
    pub(super) load: LoadId,
    /// Of the columns that are compared at every time.
    pub(super) checksum: u128,
}

impl Event {
    /// The time whose dropped columns are NULL in its values. A stored row is as it should be already.
    fn columns_at(&self) -> Time {
        if self.kind == Kind::Value { self.time } else { Time::MIN }
    }
}

pub(super) struct Snapshot {
    pub(super) time: Time,
    pub(super) load: LoadId,
    /// The rows that its `--where` is true of.
    pub(super) scope: Option<BooleanBuffer>,
}

/// A column that is compared only at some times, because it was dropped at others.
pub(super) struct DatedColumn {
    pub(super) column: hashdiff_core::definition::Column,
    /// A hash of its cell in each row.
    pub(super) cells: Vec<u128>,
    /// The hash of NULL.
    pub(super) null: u128,
}

impl DatedColumn {
    fn cell(&self, event: &Event) -> u128 {
        if self.column.is_dropped_at(event.columns_at()) { self.null } else { self.cells[event.row] }
    }
}

/// What all keys have in common.
pub(super) struct Rules {
    /// Those that stand and the arriving one, in time order.
    pub(super) snapshots: Vec<Snapshot>,
    /// By load id: whether it stands, or is arriving, and is not a snapshot.
    pub(super) is_feed: Vec<bool>,
    pub(super) retired: Option<LoadId>,
    pub(super) dated: Vec<DatedColumn>,
}

/// A row to store.
#[derive(Clone, Copy, Debug)]
pub(super) struct NewRow {
    pub(super) values: usize,
    /// The time whose dropped columns it lacks.
    pub(super) columns_at: Time,
    pub(super) time: Time,
    pub(super) load: LoadId,
    pub(super) change: Change,
    pub(super) is_live: bool,
}

/// What is to be done about a key.
#[derive(Default)]
pub(super) struct Verdict {
    /// The stored rows that stay, and the one of them that is live.
    pub(super) kept: Vec<usize>,
    pub(super) kept_live: Option<usize>,
    pub(super) added: Vec<NewRow>,
    /// Claims of feeds that changed nothing and have no echo yet.
    pub(super) echoes: Vec<Event>,
    /// Whether the arriving load and the retired one say different things.
    pub(super) disagrees: bool,
    /// The arriving events that no feed has had before, and a load that had one of the others.
    pub(super) news: u64,
    pub(super) repeats: Option<LoadId>,
    claims: Vec<Claim>,
}

/// Two loads that say different things of a key at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Clash {
    pub(super) row: usize,
    pub(super) time: Time,
    pub(super) loads: [LoadId; 2],
}

#[derive(Clone, Copy)]
enum Says {
    Value(Event),
    Deleted,
    /// The key is not among the rows within the `--where` of the snapshot with this index.
    Absent(usize),
}

#[derive(Clone, Copy)]
struct Claim {
    time: Time,
    load: LoadId,
    says: Says,
    /// The event that a feed's claim comes from.
    origin: Option<Event>,
}

impl Rules {
    fn equal(&self, a: &Event, b: &Event, time: Time) -> bool {
        a.checksum == b.checksum
            && self.dated.iter().all(|dated| dated.column.is_dropped_at(time) || dated.cell(a) == dated.cell(b))
    }

    fn covers(&self, snapshot: usize, value: &Event) -> bool {
        self.snapshots[snapshot].scope.as_ref().is_none_or(|scope| scope.value(value.row))
    }

    fn is_feed(&self, load: LoadId) -> bool {
        self.is_feed.get(load.0 as usize).copied().unwrap_or(false)
    }

    fn agree(&self, a: &Claim, b: &Claim) -> bool {
        a.time == b.time
            && match (a.says, b.says) {
                (Says::Value(a_value), Says::Value(b_value)) => self.equal(&a_value, &b_value, a.time),
                (Says::Value(value), Says::Absent(snapshot)) | (Says::Absent(snapshot), Says::Value(value)) => {
                    !self.covers(snapshot, &value)
                }
                (Says::Value(_), Says::Deleted) | (Says::Deleted, Says::Value(_)) => false,
                _ => true,
            }
    }
}

/// The stored row that was live once the changes up to `time` had happened.
fn live_after(events: &[Event], time: Time) -> Option<Event> {
    let until = &events[..events.partition_point(|event| event.time <= time)];
    let latest = until.iter().rfind(|event| matches!(event.kind, Kind::Stored(_)))?;
    (latest.kind != Kind::Stored(Change::Delete)).then_some(*latest)
}

/// Fills `verdict` for a key whose `events` are in time order.
pub(super) fn fold(events: &[Event], rules: &Rules, verdict: &mut Verdict) -> Result<(), Clash> {
    verdict.reset();
    let disturbs = |event: &&Event| event.kind.is_arriving() || Some(event.load) == rules.retired;
    let from = events.iter().find(disturbs).map_or(Time::MAX, |event| event.time);
    let is_stored = |event: &&Event| matches!(event.kind, Kind::Stored(_));
    verdict.kept.extend(events.iter().filter(is_stored).filter(|event| event.time < from).map(|event| event.row));
    let mut claims = std::mem::take(&mut verdict.claims);
    gather_claims(events, rules, from, &mut claims);
    compare_with_earlier_loads(&claims, rules, verdict);
    claims.retain(|claim| Some(claim.load) != rules.retired);

    let mut state = live_after(events, Time(from.0.saturating_sub(1)));
    verdict.kept_live = state.map(|live| live.row);
    for same_time in claims.chunk_by(|a, b| a.time == b.time) {
        let time = same_time[0].time;
        let stored = events[events.partition_point(|event| event.time < time)..]
            .iter()
            .take_while(|event| event.time == time)
            .find(is_stored);
        let change = decide(same_time, state, stored, rules)?;
        if let Some((change, values, load)) = change {
            let is_same = |stored: &&Event| {
                (stored.kind, stored.load) == (Kind::Stored(change), load) && rules.equal(stored, &values, Time::MIN)
            };
            let kept = stored.filter(is_same);
            verdict.added.last_mut().into_iter().for_each(|earlier| earlier.is_live = false);
            verdict.kept.extend(kept.map(|kept| kept.row));
            verdict.kept_live = kept.filter(|_| change != Change::Delete).map(|kept| kept.row);
            if kept.is_none() {
                verdict.added.push(NewRow {
                    values: values.row,
                    columns_at: values.columns_at(),
                    time,
                    load,
                    change,
                    is_live: change != Change::Delete,
                });
            }
            state = (change != Change::Delete).then(|| *kept.unwrap_or(&values));
        }
        let is_echoed = |load| {
            same_time
                .iter()
                .any(|claim| claim.load == load && claim.origin.is_some_and(|origin| origin.kind == Kind::Echo))
        };
        let idle = same_time
            .iter()
            .filter(|claim| change.is_none_or(|(.., load)| load != claim.load) && !is_echoed(claim.load));
        verdict.echoes.extend(idle.filter_map(|claim| claim.origin));
    }
    verdict.claims = claims;
    Ok(())
}

fn gather_claims(events: &[Event], rules: &Rules, from: Time, claims: &mut Vec<Claim>) {
    for event in events.iter().filter(|event| event.time >= from && rules.is_feed(event.load)) {
        let says = match event.kind {
            Kind::Echo => live_after(events, event.time).map_or(Says::Deleted, Says::Value),
            Kind::Stored(Change::Delete) | Kind::Delete | Kind::Absent => Says::Deleted,
            Kind::Stored(_) | Kind::Value => Says::Value(*event),
        };
        claims.push(Claim { time: event.time, load: event.load, says, origin: Some(*event) });
    }
    let arriving = events.iter().find(|event| event.kind.is_arriving());
    for index in rules.snapshots.partition_point(|snapshot| snapshot.time < from)..rules.snapshots.len() {
        let Snapshot { time, load, .. } = rules.snapshots[index];
        let value = match arriving.filter(|event| event.load == load) {
            Some(event) => (event.kind == Kind::Value).then_some(*event),
            None => live_after(events, time).filter(|live| rules.covers(index, live)),
        };
        claims.push(Claim { time, load, says: value.map_or(Says::Absent(index), Says::Value), origin: None });
    }
    claims.sort_by_key(|claim| claim.time);
}

/// Finds out whether an arriving feed only repeats the retired load, or any earlier feeds.
fn compare_with_earlier_loads(claims: &[Claim], rules: &Rules, verdict: &mut Verdict) {
    let is_arriving = |claim: &&Claim| claim.origin.is_some_and(|origin| origin.kind.is_arriving());
    for same_time in claims.chunk_by(|a, b| a.time == b.time) {
        let arriving = same_time.iter().find(is_arriving);
        let retired = same_time.iter().find(|claim| Some(claim.load) == rules.retired);
        verdict.disagrees |= match (arriving, retired) {
            (Some(arriving), Some(retired)) => !rules.agree(arriving, retired),
            (arriving, retired) => arriving.is_some() != retired.is_some(),
        };
        let Some(arriving) = arriving else { continue };
        match same_time
            .iter()
            .find(|claim| claim.origin.is_some() && !is_arriving(claim) && rules.agree(claim, arriving))
        {
            Some(earlier) => verdict.repeats = verdict.repeats.max(Some(earlier.load)),
            None => verdict.news += 1,
        }
    }
}

/// The change that the claims of one time make to `state`, with its values and the load that it belongs to.
fn decide(
    claims: &[Claim],
    state: Option<Event>,
    stored: Option<&Event>,
    rules: &Rules,
) -> Result<Option<(Change, Event, LoadId)>, Clash> {
    // A row that is stored already stays with its load where it can.
    let owner = |makes_it: &dyn Fn(&Claim) -> bool| {
        let makers = claims.iter().filter(|claim| makes_it(claim));
        makers.min_by_key(|claim| (stored.is_none_or(|stored| stored.load != claim.load), claim.load)).copied()
    };
    let time = claims[0].time;
    if let Some(claim @ Claim { says: Says::Value(value), .. }) = owner(&|claim| matches!(claim.says, Says::Value(_))) {
        if let Some(other) = claims.iter().find(|other| !rules.agree(&claim, other)) {
            return Err(Clash {
                row: value.row,
                time,
                loads: [claim.load.min(other.load), claim.load.max(other.load)],
            });
        }
        // The values may come from a row of another time, which had other columns.
        let value = Event { time, kind: Kind::Value, ..value };
        return Ok(match state {
            None => Some((Change::Insert, value, claim.load)),
            Some(live) => (!rules.equal(&live, &value, time)).then_some((Change::Update, value, claim.load)),
        });
    }
    let Some(live) = state else { return Ok(None) };
    let deletes =
        |claim: &Claim| if let Says::Absent(snapshot) = claim.says { rules.covers(snapshot, &live) } else { true };
    Ok(owner(&deletes).map(|claim| (Change::Delete, live, claim.load)))
}

impl Verdict {
    fn reset(&mut self) {
        self.kept.clear();
        self.added.clear();
        self.echoes.clear();
        self.claims.clear();
        (self.disagrees, self.news, self.repeats) = (false, 0, None);
    }
}
