// Every number that decides a verdict, with its reason. A share is between 0 and 1, and a ratio is 1 for no change.

/** When a figure is too far from its history to be chance. */
export const CHANCE = {
  /** Robust standard deviations for one period. Real daily figures have heavy tails, so the usual 3 is far too few. */
  z: 6,
  /** The same for a run of periods taken together, each of which must be `inRunZ` out. */
  runZ: 7,
  inRunZ: 2.5,
  /** A figure that has never varied is given this spread, so that its z-score is finite. */
  leastSpread: 0.002,
  /** A silence is a fault when a healthy table would keep it less often than this: about once in 16 months. */
  silence: 0.002,
  /** Even a table that has never missed a day is given this chance of it, which sets how strength grows. */
  leastSilence: 1e-6,
  /** A table that has no rows on this share of days is stale only after several times its longest earlier gap. */
  oftenSilent: 0.1,
  longestGaps: 3,
};

export const HISTORY = {
  /** Fewer earlier periods than this give no median worth comparing with. */
  minPeriods: 5,
  /** A step older than the recent periods is believed only with this many periods before it. */
  minPeriodsBeforeOldStep: 10,
  /** Such a step must hold in this share of the periods since, or it is a drift. */
  stepHolds: 0.7,
  /** A figure that has gone at least this share as far on two earlier occasions is showing a habit. */
  precedent: 0.65,
  /** A metric that stays healthy this long after a change shows that the change did no harm. */
  harmlessAfterDays: 3,
};

/** When a table differs from what its SQL gives. A size is a share of rows, or of a column's spread. */
export const RECOMPUTATION = {
  /** Older days that are compared too, to learn the table's usual difference. */
  referenceDays: 14,
  /** Below this, two results are the same. Rounding, ties and a few late rows leave less. */
  least: 0.01,
  /** Late rows fade within days, so a difference below `matters` counts only if it holds level for `smallLasts` periods. */
  matters: 0.05,
  smallLasts: 3,
  /** Late rows fall mostly in the newest period, so that one alone must differ by more. */
  newestAlone: 0.1,
  /** A table with no periods may lack this many rows, if that is under a quarter: they are a dimension's newest members. */
  newMembers: 10,
  /** An earlier build explains a table when it is this many times closer to it than a punctual one. */
  staleFit: 4,
};

/** When history that was read before has been damaged. A restatement by its owners is usually smaller. */
export const REWRITE = { rows: 0.2, nulls: 0.1, scale: 1.3 };

export const ROWS = {
  /** A share of its input that varies less than this is fixed by the table's logic, and is held to `RECOMPUTATION`'s sizes. */
  fixedShareSpread: 0.004,
  /** Any other share moves with the data, as a filter's does. */
  shareLoss: 0.15,
  shareGain: 1.4,
  /** A table with one row for each entity loses this share only when entities are missing. */
  entityLoss: 0.25,
  /** Feeds often skip some hours. Half a day is a missed load. */
  missingHours: 12,
};

export const KEYS = {
  /** The share of rows that must be repeats. A guessed key may collide by chance, the more so on a busy day. */
  repeated: { declared: 0.01, identifier: 0.05, guessed: 0.15 },
  /** Above this share of repeats, a key was never unique. */
  nearlyUnique: 0.03,
  /** A table with no history was loaded twice if this share of its rows are copies. Twice gives a half. */
  copies: 0.4,
};

export const SHARES = {
  /** A column has "never" had nulls, zeros or negatives if their usual share is below this. */
  never: 0.002,
  /** Of such a column, this share of bad values matters. Of any other, `lost` of the good ones must go. */
  novel: 0.05,
  lost: 0.2,
  /** Above this, no kind of row can be what has become more common. */
  all: 0.98,
  /** Two columns' nulls go together if their daily shares are correlated this closely. */
  together: 0.8,
};

export const SEGMENTS = {
  /** A smaller label can be absent for a day because one customer was. */
  large: 0.05,
  /** Even on its thinnest earlier day, the label must have been due this many rows. */
  leastRows: 10,
  /** The other labels hold if they keep this share of their usual rows. */
  othersHold: 0.6,
};

export const SCALE = {
  /** Prices double or treble. Nothing in the world grows eightfold overnight and keeps its shape. */
  beyondReason: 8,
  /** A total or count can fall that far in a storm, so for those any fall but one to a tenth must reach this. */
  beyondReasonForTotals: 50,
  /** Miles and kilometres, nautical miles, pounds, inches, feet and gallons. */
  unitFactors: [1.609, 1.852, 2.205, 2.54, 3.281, 3.785],
  /** A price can move by about as much, so only a column whose level is known this closely can be said to match one. */
  unitPrecision: 0.03,
  /** A change of unit keeps the spread of the logarithms to within this share. */
  sameShape: 0.3,
  /** Undoing a change of temperature scale must leave a step this many times smaller. */
  conversionFit: 2.5,
  /** A level that is nearer to zero than this many of its own spreads may reach zero by itself. */
  awayFromZero: 4,
};

/** When the rows of a day have moved by whole hours. */
export const HOURS = {
  leastRows: 100,
  /** This share of the rows must be in other hours than usual, and a shift must fit this many times better than none. */
  moved: 0.15,
  betterFit: 2.5,
};

/** When a column has moved and its source has not. */
export const TRACKING = {
  /** It tracks a source exactly, or loosely, if the source leaves less than this share of its day-to-day variation. */
  exact: 0.1,
  loose: 0.6,
  /** How far it must move, as a ratio, for each kind of tie. A weaker tie leaves more room for the data's mix to change. */
  moves: { exact: 1.05, loose: 1.15, none: 1.35 },
};

export const CHANGE = {
  /** A movement at a root is worth telling about, and may explain one below it, from these sizes on. */
  z: 3,
  ratio: 1.1,
  nulls: 0.05,
  /** Joins and filters weigh an input's rows unevenly, so a move of this share of a table's own is enough to explain it. */
  explains: 1 / 3,
};
