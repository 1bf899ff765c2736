"""The files of a recording with `out_max`, as its writer and its reader both know them."""

PARTS = f"part-{'[0-9]' * 8}.jsonl.gz"
TOTALS = "totals.jsonl.gz"
