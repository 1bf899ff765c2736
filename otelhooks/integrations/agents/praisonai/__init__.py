"""PraisonAI: its agents, its own hook system, its kanban store and its three job managers."""

from otelhooks.integrations.agents.praisonai import agents, board, hooks, jobs
from otelhooks.integrations.models import request

SEAMS = [*agents.SEAMS, *request.SEAMS, *hooks.SEAMS, *board.SEAMS, *jobs.SEAMS]
