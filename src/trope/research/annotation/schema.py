"""The store's file format, as the statements that raise each schema version to the next."""

import sqlite3

APPLICATION_ID = int.from_bytes(b"trop")

# The table and column names are the file format: `settles` is `is_adjudication`, `pictures` holds
# the images, and `entries` holds the study's images by metaphor and system.
VERSION_1 = f"""
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE pictures (digest TEXT PRIMARY KEY, suffix TEXT, content BLOB);
CREATE TABLE ads (id INTEGER PRIMARY KEY, identity TEXT UNIQUE, name TEXT, picture TEXT, text TEXT);
CREATE TABLE answers (
    id INTEGER PRIMARY KEY, ad INTEGER, annotator TEXT, settles INTEGER, advertisement INTEGER,
    metaphor INTEGER, target TEXT, source TEXT, sentiment TEXT, cultural_bias INTEGER, note TEXT,
    text TEXT, time TEXT DEFAULT CURRENT_TIMESTAMP);
CREATE INDEX answers_by_ad ON answers (ad, annotator);
CREATE TABLE entries (
    metaphor TEXT, system TEXT, picture TEXT, salt BLOB DEFAULT (randomblob(16)),
    PRIMARY KEY (metaphor, system));
CREATE TABLE ballots (
    metaphor TEXT, annotator TEXT, literal TEXT, underlying TEXT, shown TEXT,
    time TEXT DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (metaphor, annotator))
"""
# Ballots become append-only, as answers are. `expires` is in seconds since the epoch.
VERSION_2 = """
ALTER TABLE ads ADD COLUMN source_table TEXT;
ALTER TABLE ads ADD COLUMN withdrawn INTEGER DEFAULT 0;
ALTER TABLE answers ADD COLUMN corrected INTEGER DEFAULT 0;
UPDATE answers SET corrected = replace(text, char(13), '') IS NOT (
    SELECT replace(coalesce(ads.text, ''), char(13), '') FROM ads WHERE ads.id = answers.ad);
CREATE TABLE assignments (
    ad INTEGER, annotator TEXT, settles INTEGER, expires REAL, skipped INTEGER,
    PRIMARY KEY (ad, annotator, settles));
ALTER TABLE entries ADD COLUMN withdrawn INTEGER DEFAULT 0;
ALTER TABLE ballots RENAME TO ballots_version_1;
CREATE TABLE ballots (
    id INTEGER PRIMARY KEY, metaphor TEXT, annotator TEXT, literal TEXT, underlying TEXT,
    shown TEXT, time TEXT DEFAULT CURRENT_TIMESTAMP);
INSERT INTO ballots SELECT rowid, * FROM ballots_version_1;
DROP TABLE ballots_version_1;
CREATE TABLE skipped_ballots (metaphor TEXT, annotator TEXT, PRIMARY KEY (metaphor, annotator))
"""
MIGRATIONS = (VERSION_1, VERSION_2)
SCHEMA_VERSION = len(MIGRATIONS)


def migrate_schema(connection: sqlite3.Connection, schema_version: int) -> None:
    """Raise a database from `schema_version`, which is 0 if it is empty, to `SCHEMA_VERSION`.

    Args:
        connection: a connection in a write transaction, which makes the migration atomic.
        schema_version: the database's current version.
    """
    for next_version, script in enumerate(MIGRATIONS[schema_version:], schema_version + 1):
        # executescript() would commit the caller's transaction.
        for statement in script.split(";"):
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {next_version}")
