"""The pipeline on Ray. Workers prompt, call and check; the driver alone has the ledger, the budget and the pace."""
