import sqlite3

from otelhooks import add_hook, patch_kanban

patch_kanban(table="tasks")
add_hook("kanban_task_*", lambda e: print(e.event_name, e.task_id, e.status))

db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE tasks (id INTEGER PRIMARY KEY, status)")
with db:
    db.execute("INSERT INTO tasks (status) VALUES ('todo')")
db.execute("DELETE FROM tasks")
db.rollback()
with db:
    db.execute("UPDATE tasks SET status = 'doing'")
