-- A notes index of format 5, as the indexer writes it.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, size INTEGER NOT NULL, modified_ns INTEGER NOT NULL,
    changed_ns INTEGER NOT NULL, digest INTEGER NOT NULL);
CREATE TABLE keys (
    key TEXT NOT NULL, kind INTEGER NOT NULL, note INTEGER NOT NULL, PRIMARY KEY (key, kind, note)) WITHOUT ROWID;
CREATE INDEX keys_of_note ON keys (note);
CREATE VIRTUAL TABLE words USING fts5(title, aliases, headings, tags, body, tokenize = 'porter unicode61 remove_diacritics 2');
PRAGMA user_version = 6;
INSERT INTO notes VALUES (1, '2026-03-09.md', 26, 1798207483098639759, 1798207483098639759, 1128176606);
INSERT INTO notes VALUES (2, 'Home/Boiler.md', 81, 1798207483098590499, 1798207483098590499, 3176895689);
INSERT INTO keys VALUES ('2026 03 09', 0, 1);
INSERT INTO keys VALUES ('2026 03 09', 1, 1);
INSERT INTO keys VALUES ('2026 03 09', 4, 1);
INSERT INTO keys VALUES ('2026 03 09', 6, 2);
INSERT INTO keys VALUES ('boiler', 1, 2);
INSERT INTO keys VALUES ('heater', 3, 2);
INSERT INTO keys VALUES ('home', 5, 2);
INSERT INTO keys VALUES ('home boiler', 0, 2);
INSERT INTO keys VALUES ('home/heating', 5, 2);
INSERT INTO words (rowid, title, aliases, headings, tags, body) VALUES (1, '2026-03-09', '', '', '', '

 보일 일러 러를 를   점검 검했 했다 다 .');
INSERT INTO words (rowid, title, aliases, headings, tags, body) VALUES (2, 'Boiler', 'heater', 'Service', 'home/heating', 'Home


By e-mail. [[2026-03-09]] email');
