import asyncio
import time

import flask

app, admin = flask.Flask("shop"), flask.Blueprint("admin", "shop")


@app.url_value_preprocessor
def pull_language(endpoint, values):
    print(endpoint, values)


@app.before_request
def gate():
    if flask.request.path == "/secret":
        flask.abort(403)
    return flask.redirect("/") if flask.request.path == "/old" else None


@admin.before_request
async def slow_login():
    await asyncio.sleep(0.3)  # slow_login


@admin.context_processor
def slow_menu():
    time.sleep(0.3)  # slow_menu
    return {"menu": "menu"}


@app.after_request
def stamp(response):
    return response


@app.teardown_request
def roll_back(error):
    print(repr(error))


@app.teardown_appcontext
def close(error):
    pass


@app.errorhandler(403)
def forbidden(error):
    return "no", 403


@app.errorhandler(LookupError)
def passes_it_on(error):
    raise error


@flask.request_finished.connect_via(app)
def finished(sender, response):
    print(sender is app, response.status_code)


@admin.get("/slow")
def slow_view():
    time.sleep(0.3)
    return flask.render_template_string("{{ menu }}")


@app.get("/broken")
def broken_view():
    raise LookupError("private")


app.register_blueprint(admin)
app.logger.disabled = True
for path in ("/slow", "/old", "/secret", "/broken"):
    print(app.test_client().get(path).text)
