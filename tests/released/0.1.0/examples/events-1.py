from otelhooks import HookEvent, KanbanHookInput, add_hook, fire_hook


@add_hook("kanban_task_*")
def show(event: KanbanHookInput) -> None:
    print(event.event_name, event.task_id, event.to_status, event.extra)


fire_hook(HookEvent.KANBAN_TASK_MOVED, {"task_id": "t1", "to_status": "done", "sprint": 7})
