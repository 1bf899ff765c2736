import otelhooks


def redact(field, value):
    return "someone" if field == "assignee" else value


otelhooks.configure(capture="content", redact=redact)
