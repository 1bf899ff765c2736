from otelhooks import BaseEventHook, EventType, fire_hook, load_hook


class Counter(BaseEventHook):
    label = "counter"
    name = "Counter"
    description = "Counts the agents that register"
    version = "1.0"
    compatible_framework_version = ">=0.1"
    authors = ("The platform team",)
    event_types = (EventType.AGENT_REGISTERED,)

    def on_setup(self):
        self.count = self.config["start"]

    def on_triggered(self, event):
        self.count += 1

    def on_teardown(self):
        print(self.count)


load_hook(Counter, {"start": 10})
fire_hook("agent_registered")
