"""The providers' batch APIs, through their SDKs."""
