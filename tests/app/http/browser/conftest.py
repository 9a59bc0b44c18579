from tests.support.components.browser import browser, bundle, chromium, page

__all__ = ["browser", "bundle", "chromium", "page"]
