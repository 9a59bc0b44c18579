from tests.support.browser import browser, bundle, chromium, page

__all__ = ["browser", "bundle", "chromium", "page"]
