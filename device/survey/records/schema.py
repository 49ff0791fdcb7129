"""These are the database's migrations.

Never edit one that has been released. Add another, and raise `SCHEMA_VERSION`. After
the last one, `Database` brings the derived tables up to date and sets the version.
"""

from sqlite_utils import Database, Migrations

migrations = Migrations("survey")

# The journal is the record. Its rows are only ever added, here or by sync.
_JOURNAL = """
CREATE TABLE journal (
    position INTEGER PRIMARY KEY,
    writer TEXT NOT NULL,
    seq INTEGER NOT NULL,
    clock INTEGER NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (writer, seq)
);
CREATE INDEX journal_by_key ON journal (key, clock, writer);
CREATE INDEX journal_by_kind ON journal (kind, clock, writer);
CREATE INDEX journal_by_clock ON journal (clock);
CREATE INDEX journal_by_batch ON journal (json_extract(body, '$.batch')) \
WHERE kind NOT IN ('frame', 'count');
"""

# These tables hold what only this copy of the survey knows. They never sync.
_LOCAL = """
CREATE TABLE local (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE photos (
    frame_id TEXT PRIMARY KEY,
    state TEXT NOT NULL CHECK (state IN ('held', 'sent', 'confirmed', \
'freed', 'collected'))
) WITHOUT ROWID;
CREATE INDEX photos_by_state ON photos (state);
CREATE TABLE tokens (hash TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL) \
WITHOUT ROWID;
"""

# `derived.py` fills these tables from the journal, and `survey check --rebuild` does
# so afresh.
_DERIVED = """
CREATE TABLE frames (
    id TEXT PRIMARY KEY,
    clock INTEGER NOT NULL,
    suffix TEXT NOT NULL,
    site_id TEXT NOT NULL,
    plot_id TEXT NOT NULL,
    day TEXT NOT NULL,
    taken TEXT NOT NULL,
    clock_trusted INTEGER NOT NULL,
    device TEXT NOT NULL,
    observer TEXT NOT NULL,
    latitude REAL,
    longitude REAL,
    accuracy_m REAL,
    area_m2 REAL NOT NULL,
    area_basis TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('waiting', 'counted', 'not_assessed')),
    reason TEXT,
    left_out TEXT,
    model_id TEXT,
    threshold REAL,
    models_tried INTEGER NOT NULL,
    reviewed INTEGER NOT NULL,
    certainty REAL
) WITHOUT ROWID;
CREATE INDEX frames_by_visit ON frames (plot_id, day);
CREATE INDEX frames_by_site ON frames (site_id, day);
CREATE INDEX frames_by_day ON frames (day);
CREATE INDEX frames_by_clock ON frames (clock);
CREATE INDEX frames_by_status ON frames (status, left_out, reviewed, certainty);
CREATE TABLE frame_counts (
    frame_id TEXT NOT NULL,
    species TEXT NOT NULL,
    fcus INTEGER NOT NULL,
    lowest_score REAL,
    PRIMARY KEY (frame_id, species)
) WITHOUT ROWID;
CREATE INDEX frame_counts_by_species ON frame_counts (species, lowest_score);
"""


@migrations()
def m001_first_schema(db: Database) -> None:
    for statement in (_JOURNAL + _LOCAL + _DERIVED).split(";")[:-1]:
        db.execute(statement)
    db.execute("PRAGMA user_version = 1")


_FORMAT_2 = (
    # This derived table counts the unsettled conflicts of each frame, plot or species.
    """CREATE TABLE conflicts (key TEXT PRIMARY KEY, conflicts INTEGER NOT NULL)
    WITHOUT ROWID""",
    # This local table lists the edits that were made in this copy, and not received.
    "CREATE TABLE own_edits (batch TEXT PRIMARY KEY) WITHOUT ROWID",
    # Format 1 did not record where an edit was made, so any of its edits may be ours.
    """INSERT INTO own_edits
    SELECT DISTINCT json_extract(body, '$.batch') FROM journal
    WHERE kind NOT IN ('frame', 'count')
    AND json_extract(body, '$.batch') IS NOT NULL""",
)


@migrations()
def m002_merging_and_custody(db: Database) -> None:
    for statement in _FORMAT_2:
        db.execute(statement)
