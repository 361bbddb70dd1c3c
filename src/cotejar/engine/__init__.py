"""The one gateway to models: ledger, budget, retries and continuation."""
