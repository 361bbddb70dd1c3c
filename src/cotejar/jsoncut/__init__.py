"""JSON that a limit may have cut: judged, closed or continued."""
