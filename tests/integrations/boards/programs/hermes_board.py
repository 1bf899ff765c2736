"""Takes tasks through hermes-agent's board, and writes what is left to `board.json`."""

import json
import os
from pathlib import Path

os.environ["HERMES_HOME"] = os.path.abspath(f"hermes-{os.getpid()}")
from hermes_cli import kanban_db as kb

kb.create_board("launch")
db = kb.connect(board="launch")
parent = kb.create_task(db, title="private parent", assignee="writer")
child = kb.create_task(db, title="private child", parents=[parent])
other = kb.create_task(db, title="private other", idempotency_key="once")
assert kb.create_task(db, title="private other", idempotency_key="once") == other
print(kb.promote_task(db, child, actor="me")[0])
print(kb.promote_task(db, child, actor="me", force=True, dry_run=True)[0])
print(bool(kb.claim_task(db, parent)), bool(kb.claim_task(db, parent)))
print(kb.complete_task(db, parent, result="private"))
print(kb.block_task(db, child, reason="private", kind="dependency"))
print(kb.recompute_ready(db))
print(kb.block_task(db, other, reason="private"), kb.delete_task(db, other))
try:
    with kb.write_txn(db):
        db.execute("UPDATE tasks SET status = 'review'")
        raise KeyError
except KeyError:
    pass
print(sorted(task.status for task in kb.list_tasks(db)))
Path("board.json").write_text(json.dumps({task.id: task.status for task in kb.list_tasks(db)}))
