-- The index is a cache. Its file is named after a checksum of the code that fills it, so there are
-- no migrations.

-- How far each file has been read. `torn` is 1 while its last line is cut short.
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name BLOB UNIQUE,
    size INT DEFAULT 0, modified INT DEFAULT 0, fingerprint INT DEFAULT 0,
    offset INT DEFAULT 0, readable INT DEFAULT 0, skipped INT DEFAULT 0, torn INT DEFAULT 0
);

-- Where an item's attributes can be read again.
CREATE TABLE IF NOT EXISTS lines (
    id INTEGER PRIMARY KEY AUTOINCREMENT, file INT, offset INT, first INT, last INT
);

-- The first and last time of each process's spans and events, and of its metrics.
CREATE TABLE IF NOT EXISTS processes (
    file INT, service TEXT, process TEXT, is_metric INT, first INT, last INT,
    PRIMARY KEY (file, service, process, is_metric)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS series (id INTEGER PRIMARY KEY, labels TEXT UNIQUE);

-- The fields of `Item`, but `at` has its `counts_at`. The key is what removes duplicates.
CREATE TABLE IF NOT EXISTS items (
    series INT, at INT, id TEXT, time INT, length INT, trace TEXT, parent TEXT,
    key TEXT, run TEXT, call TEXT, tokens INT, data TEXT, line INT,
    PRIMARY KEY (series, at, id)
) WITHOUT ROWID;

-- The sums of a series' items from `first` to `last`.
CREATE TABLE IF NOT EXISTS blocks (
    series INT, first INT, last INT, longest INT, most_tokens INT, untimed INT, tally BLOB,
    UNIQUE (series, first)
);

-- The last point of each cumulative metric series.
CREATE TABLE IF NOT EXISTS streams (id TEXT PRIMARY KEY, at INT, point TEXT) WITHOUT ROWID;
