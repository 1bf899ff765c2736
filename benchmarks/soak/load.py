"""The shop's customers, who keep their own count of what they asked for."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import count

ORDERS_A_SECOND = 12
QUESTIONS_A_SECOND = 2


class Load:
    def __init__(self, port):
        self.did = Counter()
        self._port, self._stopping, self._customers = port, threading.Event(), []

    @contextmanager
    def running(self):
        """It begins once the service has answered."""
        self._order(0)
        rates = {self._order: ORDERS_A_SECOND, self._ask: QUESTIONS_A_SECOND}
        with ThreadPoolExecutor() as pool:
            self._customers = [pool.submit(self._repeat, *each) for each in rates.items()]
            try:
                yield
            finally:
                self._stopping.set()
        self.raise_if_failed()

    def raise_if_failed(self):
        for customer in self._customers:
            if customer.done():
                customer.result()

    def _repeat(self, request, rate):
        """On a busy machine the load falls behind, and makes up for a second of that at most."""
        due = time.monotonic()
        for number in count():
            request(number)
            due = max(due + 1 / rate, time.monotonic() - 1)
            if self._stopping.wait(due - time.monotonic()):
                return

    def _order(self, number):
        self._post("/order", "")
        self.did["orders"] += 1

    def _ask(self, number):
        amount = 500 if number % 4 == 0 else 20
        path = "/ask?stream" if number % 3 == 0 else "/ask"
        answer = self._post(path, f'use refund {{"amount": {amount}}}')
        assert ("needs a person" if amount > 100 else "paid back") in answer, answer
        self.did["questions"] += 1
        self.did["denials"] += amount > 100

    def _post(self, path, body):
        connection = HTTPConnection("127.0.0.1", self._port, timeout=300)
        connection.request("POST", path, body, {"Connection": "close"})
        with connection.getresponse() as response:
            assert response.status == 200, f"{path} answered {response.status}"
            return response.read().decode()
