// The thresholds that decide a verdict, each with its reason. A share is between 0 and 1, and a ratio of 1 is no
// change.

/** When a statistic is too far from its history to be chance. */
export const SIGNIFICANCE = {
  /** Robust standard deviations for one period. Real daily figures have heavy tails, so the usual 3 is far too few. */
  z: 6,
  /** The z-score for consecutive periods taken together. Each of them must reach `inRunZ`. */
  runZ: 7,
  inRunZ: 2.5,
  /** A figure that has never varied is given this spread, so that its z-score is finite. */
  leastSpread: 0.002,
  /** Missing days are a fault if a healthy table would miss them with a lower probability: about once in 16 months. */
  silence: 0.002,
  /** The lowest probability given to a missing day. It sets how fast a finding's strength grows with each one. */
  leastSilence: 1e-6,
  /** A table that has no rows on this share of days is stale only after several times its longest earlier gap. */
  oftenSilent: 0.1,
  longestGaps: 3,
  /** Only this many consecutive periods are combined, so that a small, lasting offset never becomes significant. */
  runPeriods: 4,
  /** A share that has always been zero is estimated as one row in all the rows seen, plus this many. */
  priorRows: 100,
  /** Few points understate a spread, so it is widened by this number divided by theirs. Weekday medians need more. */
  smallSample: { plain: 5, byWeekday: 17 },
  /** A weekday has a median of its own once it has this many days. */
  weekdayDays: 3,
  /** A table counts as often silent if `oftenSilent` holds on this many days of the week. */
  oftenSilentWeekdays: 4,
  /** Past this many silent days, only the table's own schedule is consulted, and no longer its inputs. */
  weighedSilentDays: 31,
};

export const HISTORY = {
  /** Fewer earlier periods than this give no median worth comparing with. */
  minPeriods: 5,
  /** A level shift that began before the recent periods counts only if this many periods precede it. */
  minPeriodsBeforeOldStep: 10,
  /** Such a shift must hold in this share of the periods since. Otherwise it is a gradual drift. */
  stepHolds: 0.7,
  /** An earlier episode is a precedent if it was at least this share of the current one's size. */
  precedent: 0.65,
  /** A metric that stays healthy this long after a change shows that the change did no harm. */
  harmlessAfterDays: 3,
  /** If history begins with this many unusual periods, the same values now are a return to normal and no fault. */
  wentBack: 3,
  /** An episode's cause is looked for in this many of its first periods, before other things have drifted. */
  onsetPeriods: 7,
  /** Something that has happened this many times before is a habit, and no fault. */
  habitPrecedents: 2,
  /** A comparison needs values in this share of the periods. */
  coverage: 0.5,
  /** Missing old days count as a truncation if a guard had seen this many `recent` windows of periods. */
  truncatedAfterWindows: 2,
};

/** When a table differs from what its SQL gives. A size is a share of rows, or of a column's spread. */
export const RECOMPUTATION = {
  /** Older days that are compared too, to learn the table's usual difference. */
  referenceDays: 14,
  /** Below this, two results are the same. Rounding, ties and a few late rows leave less. */
  least: 0.01,
  /**
   * Late rows arrive within days, so a difference below `matters` counts only if it is steady for `smallLasts` periods.
   */
  matters: 0.05,
  smallLasts: 3,
  /** Late rows fall mostly in the newest period, so that one alone must differ by more. */
  newestAlone: 0.1,
  /** A table with no periods may lack this many rows, if they are under this share: they are a dimension's newest members. */
  newMembers: { rows: 10, share: 0.25 },
  /** An earlier build explains a table if it is this many times closer to the table than an on-time build is. */
  staleFit: 4,
  /**
   * Earlier builds are tried up to this many days back. A table that is further behind is blamed for its differences.
   */
  longestLag: 21,
  /** A day with no input rows does not change a build, so the search goes on through this many days with no gain. */
  quietDays: 3,
  /** A table with no periods is compared this closely, because a day's lag is a small part of it. */
  leastInWhole: 0.001,
  /** This many of the newest periods decide which build a table matches. */
  newestPeriods: 3,
  /** Up to this many missing rows are taken to be late, even if they are a large share of a small day. */
  lateRows: 2,
  /** A difference is steady in the periods where it is at least this share of its largest size. */
  level: 0.4,
  /** A difference has ended when the newest period shows less than this share of it. */
  ended: 1 / 3,
  /** A deploy has reached a table when the table shows this share of the difference that it makes. */
  deployShown: 0.5,
  /** For a weekly or monthly table, the comparison reaches back this many loads. */
  referenceLoads: 8,
  /** Such a table is judged on up to this many times `diagnosis.history`. */
  longHistories: 10,
  /** Only whole days are recomputed, so an hourly table's schedule judges a lag of fewer days than this. */
  hourlyLagDays: 2,
  /** This many older periods must differ before a source is said to have changed. */
  restatedPeriods: 3,
};

/** When history that was read before has been damaged. A restatement by its owners is usually smaller. */
export const REWRITE = {
  rows: 0.2,
  nulls: 0.1,
  scale: 1.3,
  /** This share of the days that were read before must be damaged in the same way. */
  days: 0.5,
};

export const ROWS = {
  /** A table whose share of its input's rows varies less than this has a fixed share, and `RECOMPUTATION` judges it. */
  fixedShareSpread: 0.004,
  /** Any other share varies with the data, as a filter's does. It must fall by `shareLoss` or grow by `shareGain`. */
  shareLoss: 0.15,
  shareGain: 1.4,
  /** A table with one row for each entity loses this share only when entities are missing. */
  entityLoss: 0.25,
  /** Feeds often skip some hours. Half a day is a missed load. */
  missingHours: 12,
  /** A filter that leaves a column's mean within this share of its input's does not test that column. */
  sameMean: 0.02,
  /** A guessed filter is believed only if it fits this many times better than none, since many are tried. */
  filterFit: 2,
  /** A table's own rows must move by this share of the threshold too. Otherwise only its input has moved. */
  ownMove: 0.5,
  /** An input that lacks this share of what a table lacks accounts for the loss. */
  inputLoss: 0.5,
};

export const KEYS = {
  /** The share of rows that must be repeats. A guessed key may collide by chance, the more so on a busy day. */
  repeated: { declared: 0.01, identifier: 0.05, guessed: 0.15 },
  /** Above this share of repeats, a key was never unique. */
  nearlyUnique: 0.03,
  /** A table with no history was loaded twice if this share of its rows are copies. Twice gives a half. */
  copies: 0.4,
  /** A table with one row for each entity has been loaded twice if this share of a period's rows are repeats. */
  doubledPeriod: 1 / 3,
  /** A column identifies entities if it has `count` different values, and they number this `share` of its rows. */
  entities: { count: 50, share: 0.25 },
  /** Repeats that someone accepted must grow by this ratio to count again. */
  pastAccepted: 1.5,
  /** Repeats must be this many times as common as usual. */
  aboveUsual: 2,
};

export const SHARES = {
  /** A column has "never" had nulls, zeros or negatives if their usual share is below this. */
  never: 0.002,
  /**
   * In such a column, `novel` is the share of bad values that matters. In any other, `lost` of the good ones must go.
   */
  novel: 0.05,
  lost: 0.2,
  /** A share above this counts as all of the rows. */
  all: 0.98,
  /** Two columns' nulls go together if their daily shares are correlated this closely. */
  together: 0.8,
  /** One day's coincidence gives a perfect correlation, so they need this many days with nulls. */
  togetherDays: 3,
  /**
   * If a correlated column's nulls rose by this share of the column's own rise, a known kind of row became more common.
   */
  companionRise: 0.25,
  /** Two columns are twins if they have the same number of nulls on this share of the days. */
  twinDays: 0.9,
  /** A twin with this share of nulls is itself the broken one. */
  twinBroken: 0.9,
  /** A fault starts suddenly. Nulls are taken for pending outcomes if no day adds this share of their whole rise. */
  suddenStep: 0.75,
  /** Refunds come in bursts, so in a column that has had negative values, this share of all values must be negative. */
  turnedOver: 0.9,
  /** A day is quiet if a column has less than this share of its usual variation. Such a column may also be constant. */
  quiet: 1 / 3,
  /** For a number with few values that are not counted, the commonest is assumed to be in this share of the rows. */
  commonest: 0.9,
  /** One repeat of the day before may be a holiday or a coincidence. This many in a row are a frozen feed. */
  frozenPeriods: 3,
  /** A column is mostly null, or mostly of the other sign, from this share of its values on. */
  most: 0.5,
};

export const SEGMENTS = {
  /** Only a label with this share of the rows is judged. A smaller one can be absent because one customer was. */
  large: 0.05,
  /** The label's lowest earlier share must predict at least this many rows. */
  leastRows: 10,
  /** The other labels hold if they keep this share of their usual rows. */
  othersHold: 0.6,
  /** A label is gone when it is down to this part of its usual share. A few rows are always mislabelled. */
  gone: 0.01,
  /** With one row for each entity there is no sample to test, so a label must be absent for this many periods. */
  absentPeriods: 2,
  /** A new label has replaced it, or its rows have gone null, if they make up this part of its usual share. */
  replaced: 0.5,
  /** A label's usual share is taken from this many `recent` windows, because shares drift. */
  referenceWindows: 4,
};

export const SCALE = {
  /**
   * Real values may double or treble. A change by this factor that keeps the distribution's shape is a change of unit.
   */
  beyondReason: 8,
  /**
   * A total or a count can really fall that far, as in a storm. Its fall must reach this factor, or be exactly tenfold.
   */
  beyondReasonForTotals: 50,
  /** Fewer rescaled rows than this are outliers, and not a segment with another unit. */
  partRows: 5,
  /** Miles and kilometres, nautical miles, pounds, inches, feet and gallons. */
  unitFactors: [1.609, 1.852, 2.205, 2.54, 3.281, 3.785],
  /** A price can really move by such a factor, so a column can match one only if its usual noise is below this. */
  unitPrecision: 0.03,
  /** A change of unit keeps the spread of the logarithms to within this share. */
  sameShape: 0.3,
  /** Undoing a change of temperature scale must leave a step this many times smaller. */
  conversionFit: 2.5,
  /** A level that is nearer to zero than this many of its own spreads may reach zero by itself. */
  awayFromZero: 4,
  /** A factor matches within this many times the level's own noise, but no closer than `least` and no further than `most`. */
  match: { noise: 2.5, least: 0.01, most: 0.2 },
  /** The spread may also move by this many of its own deviations, as it does on a day that mixes two scales. */
  shapeZ: 3,
  /** An overnight jump in temperature must be this many day-to-day deviations. */
  jumpZ: SIGNIFICANCE.runZ / 2,
};

/** When the rows of a day have moved by whole hours. */
export const HOURS = {
  leastRows: 50,
  /** An hour that has never had a row is given this share, so that a few stray rows prove nothing. */
  leastShare: 0.002,
  /** A day must be this many times further from the usual hours than days usually are. */
  unusual: 2,
  /** A shift must undo this share of the excess. A holiday or a storm changes the day's shape as well. */
  explained: 0.8,
};

/** When a column has moved and its source has not. */
export const DRIFT = {
  /** It tracks a source exactly, or loosely, if the source leaves less than this share of its day-to-day variation. */
  exact: 0.1,
  loose: 0.6,
  /** How far it must move, as a ratio, for each kind of fit. A looser fit allows for more change in the mix of rows. */
  moves: { exact: 1.05, loose: 1.15, none: 1.35 },
  /** Any total follows the number of rows, so a fit to a total must be this many times better than a fit to a mean. */
  totalFit: 1.5,
  /** A rolling window may still hold what its input did this many days ago. */
  windowDays: 31,
  /** A fit needs this many periods. */
  leastPeriods: 4,
  /** A fit's factor comes from the oldest third of the periods and its scale from the oldest half, or at least from 7. */
  oldest: { periods: 7, forFactor: 3, forScale: 2 },
  /** A table with less than this share of its input's rows is a slice or a summary of it. */
  slice: 0.5,
  /** The column itself must move by this share of the threshold too. Otherwise only its source has moved. */
  ownMove: 0.5,
};

export const CHANGE = {
  /** The least z-score, ratio and rise in nulls at which a change is reported, or can explain a change downstream. */
  z: 3,
  ratio: 1.1,
  nulls: 0.05,
  /** Joins and filters weigh rows unevenly, so an input explains a table's move if it moved by this share of it. */
  explains: 1 / 3,
  /** Odd days that are more than this many periods apart are separate changes. */
  apartPeriods: 3,
};

/** Noise can make a symptom appear up to this many days before its cause does. */
export const CAUSES = { slackDays: 2 };

/** How a table's schedule is learned from the days on which it has rows. */
export const SCHEDULE = {
  /** The share of the gaps between loads that must be a week, or a month. The rest are holidays and reruns. */
  regularGaps: 0.7,
  /** A payday that falls on a weekend is moved, so its date is met in only this share of the months. */
  monthDayMet: 0.5,
  /** Those dates must account for this share of the loads. */
  monthDayLoads: 0.6,
  /** A load that follows the calendar is moved by up to this many days for a weekend or a holiday. */
  calendarSlackDays: 3,
  /** A gap of this many periods means that a weekly or monthly load is missing. */
  missedPeriod: 1.8,
  /** Counts of events vary as much as their mean. Rows whose variance is under this share of it are entities. */
  steadyVariance: 0.25,
  /**
   * A weekday is a load day if it is missed less often than `seldom`, and a day off if it is missed from `never` up.
   */
  missed: { seldom: 0.4, never: 0.85 },
  /** The single longest gap is an outage, and not part of the schedule, if it is longer than this many days. */
  outageDays: 4,
  /** This many separate gaps are normal for a table. One that skips weekends also skips holidays, so it needs fewer. */
  habit: { daily: 3, weekdays: 2 },
  /** Events come in bursts, so a slow day has this share of the events that a period expects. */
  slowDay: 0.6,
  /** An input that is below this share of its usual rows may leave a small table with none. */
  lull: 0.75,
  /** An hourly table has at least this many hours that always have rows. Fewer are batches. */
  leastHours: 6,
  /** A feed that has skipped hours before must miss this many. */
  flawedHours: 3,
  /** Hours that would hold this many events at the day's average pace are not empty by chance, even at night. */
  sureEvents: 50,
  /** A weekly or monthly cadence is learned from this many of the latest loads. */
  latestLoads: 13,
  /** The shortest and longest gap between two loads that counts as a week, or as a month. */
  gapDays: { weekly: [6, 8], monthly: [27, 34] } as const,
  /** A table that loads more often than this does not follow days of the month. */
  mostLoadsPerMonth: 5,
  /** A table that loads reliably on fewer days of the week is irregular. */
  leastWeekdays: 3,
};

/** When a day's rows have stopped early, as they do when a load breaks off. */
export const DAY_END = {
  /** Only a table with this many rows a day, over this many hours, has a usual end. */
  leastRows: 50,
  leastHours: 4,
  /** That end must vary by no more than this many hours. */
  variesHours: 2,
  /** A day must end earlier by this many hours, and by this many times its usual variation. */
  slack: { hours: 1.5, times: 4 },
  /** At the day's own pace, the missing hours must have held this many rows. */
  missingRows: 12,
};

/** The strength of a finding that has no statistic: one that is plain to see, or one that is inferred. */
export const STRENGTH = { certain: 4, inferred: 2 };
