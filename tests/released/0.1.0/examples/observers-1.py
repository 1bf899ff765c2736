from otelhooks import AgentObserver, add_observer, fire_hook, tool


class Log(AgentObserver):
    def on_tool_end(self, run_id, call_id, tool_name, result, duration_ms):
        print(tool_name, "returned", result)

    def on_cache_hit(self, run_id, model, response):
        print("cached answer from", model)


add_observer(Log())
tool(lambda: 4, name="roll")()
fire_hook("agent.cache_hit", {"model": "small"})
