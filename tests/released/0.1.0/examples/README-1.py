from otelhooks import HookDenied, HookResult, add_hook, tool


@add_hook("before_tool", matcher="delete_")
def keep_out_of_etc(call):
    if call.tool_input["path"].startswith("/etc"):
        return HookResult.deny("system files stay")


@tool
def delete_file(path): ...


try:
    delete_file("/etc/hosts")
except HookDenied as denied:
    print(denied)
