"""Finding a statement's clauses, whatever its strings, comments and brackets hold."""

import pytest

from otelhooks.boards.sql import first_word, parse


@pytest.mark.parametrize(
    ("sql", "columns", "filter"),
    [
        ("UPDATE task SET a = 1, b = 2 WHERE id = ?", {"a", "b"}, "id = ?"),
        ("update task set a = 'x, b = 2 where' -- where c\n", {"a"}, ""),
        ("UPDATE task SET a = $$ WHERE $$, b = E'\\' WHERE' WHERE c", {"a", "b"}, "c"),
        ('UPDATE "task" SET "Where" = (SELECT 1 WHERE b = 2) WHERE c;', {"where"}, "c"),
        ("UPDATE task SET (a, b) = (1, 2), c = ARRAY[1, 2]", {"a", "b", "c"}, ""),
        ("UPDATE task SET a = b IS DISTINCT FROM c, d = 1", {"a", "d"}, ""),
        ("/* UPDATE other */ DELETE FROM public.task WHERE a RETURNING b", set(), "a"),
        ("WITH c AS (SELECT 1 WHERE a) DELETE FROM task WHERE b", set(), "b"),
        ("INSERT INTO task VALUES (1) ON CONFLICT (id) DO UPDATE SET a = 1 WHERE b", {"a"}, ""),
    ],
)
def test_a_writes_table_columns_and_filter_are_found(sql, columns, filter):
    write = parse(sql).write
    assert (write.table, write.columns_set, write.filter.strip()) == ("task", columns, filter)


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("WITH a AS (DELETE FROM task RETURNING *) INSERT INTO old SELECT * FROM a", {"task"}),
        ('BEGIN; UPDATE "task" SET a = 1; COMMIT', {"task"}),
        ('TRUNCATE other, "task"', {"other", "task"}),
        ("DO $a$ BEGIN UPDATE task SET a = 1; END $a$", {"task"}),
        ("UPDATE shop.public.task SET a = 1", {"task"}),
        ("UPDATE [task] SET a = 1", {"task"}),
        (b"DELETE FROM task", {"task"}),
        ("SELECT 'DELETE FROM task'", set()),
    ],
)
def test_tables_that_are_written_in_another_way(sql, tables):
    assert parse(sql).also_writes == tables


@pytest.mark.parametrize(
    ("sql", "control"),
    [
        ("end transaction;", ("COMMIT", "")),
        ("ABORT", ("ROLLBACK", "")),
        ('ROLLBACK WORK TO SAVEPOINT "One"', ("ROLLBACK TO", "one")),
        ("/* why */ RELEASE one", ("RELEASE", "one")),
        ("COMMIT PREPARED 'another'", None),
    ],
)
def test_a_statement_that_controls_the_transaction(sql, control):
    assert parse(sql).control == control


@pytest.mark.parametrize("sql", ["select 1", "\n Select(1)", "/* a; b */ -- c\nSELECT 1"])
def test_the_first_word_is_found_behind_comments(sql):
    assert first_word(sql) == "SELECT"
