"""The shop's two views: one takes an order, and in the other an agent answers a customer."""

from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_openai import ChatOpenAI

from benchmarks.soak.service.shop import Order, Refund, ship


def refund(amount: int) -> str:
    """Pay a customer back."""
    Refund.objects.create(amount=amount)
    connection.close()  # LangGraph runs a tool on a thread that ends with the call.
    return f"we have paid back {amount}, and are sorry for the trouble"


class Progress(BaseCallbackHandler):
    def on_llm_new_token(self, token, **named):
        pass


model = ChatOpenAI(model="gpt-4o", stream_usage=True, max_retries=0)
clerk = create_agent(model, [refund], name="clerk")


def order(request):
    ship.delay(Order.objects.create().pk)
    return HttpResponse()


def ask(request):
    question = {"messages": [("user", request.body.decode())]}
    config = {"callbacks": [Progress()]}
    if "stream" in request.GET:
        chunks = clerk.stream(question, config, stream_mode="messages")
        return StreamingHttpResponse(chunk.content for chunk, _ in chunks)
    return HttpResponse(clerk.invoke(question, config)["messages"][-1].content)


urlpatterns = [path("order", order), path("ask", ask)]
application = get_wsgi_application()
