"""A class hook that follows each agent's activity, and writes a JSON summary at teardown.

python examples/activity_tracker.py
"""

import json
from collections import Counter, defaultdict
from pathlib import Path

from otelhooks import BaseEventHook, EventType, HookInput, fire_hook, load_hook


class ActivityTracker(BaseEventHook):
    label = "activity_tracker"
    name = "Activity tracker"
    description = "Counts what each agent does"
    version = "1.0"
    compatible_framework_version = ">=0.1"
    authors = ("otelhooks",)
    event_types = (
        EventType.AGENT_REGISTERED,
        EventType.AGENT_CHECKED_IN,
        EventType.AGENT_TASKED,
        EventType.AGENT_TASK_COMPLETED,
        EventType.AGENT_DEREGISTERED,
    )

    def on_setup(self) -> None:
        self.file = Path(self.config.get("file", "activity.json")).resolve()
        self.activity: dict[str, Counter[str]] = defaultdict(Counter)

    def on_triggered(self, event: HookInput) -> None:
        self.activity[event.agent_name or "unnamed"][event.event_name.removeprefix("agent_")] += 1

    def on_teardown(self) -> None:
        self.file.write_text(json.dumps(self.activity, indent=2))
        self.logger.info("Wrote the activity of {} agents to {}", len(self.activity), self.file)


if __name__ == "__main__":
    load_hook(ActivityTracker)
    for agent, tasks in (("writer", 2), ("editor", 1)):
        fire_hook(EventType.AGENT_REGISTERED, {"agent_name": agent})
        for _ in range(tasks):
            fire_hook(EventType.AGENT_TASKED, {"agent_name": agent})
            fire_hook(EventType.AGENT_TASK_COMPLETED, {"agent_name": agent})
    print("The summary goes to activity.json as this process exits.")
