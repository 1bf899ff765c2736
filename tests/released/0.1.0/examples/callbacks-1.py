from otelhooks import operation, register_display_callback


def show(message, response):
    print(f"{message} -> {response}")


register_display_callback("interaction", show)

with operation("agent", prompt="2 + 2?") as run:
    run.set(response="4")
