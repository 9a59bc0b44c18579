/** The server's path as the browser sees it, with any proxy's prefix and a final slash. */
export const ROOT = location.pathname.replace(/\/ui(\/.*)?$/, "/").replace(/\/?$/, "/");
