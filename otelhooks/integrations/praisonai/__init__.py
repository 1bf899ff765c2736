"""PraisonAI: its kanban store and its three job managers."""

from otelhooks.integrations.praisonai import board, jobs

SEAMS = [*board.SEAMS, *jobs.SEAMS]
