import { Component, type ReactNode } from "react";
import { Notice } from "../ui/states";

/** Keeps the navigation on screen when a page cannot be drawn. */
export class CrashGuard extends Component<{ children: ReactNode }> {
  override state = { hasCrashed: false };

  static getDerivedStateFromError() {
    return { hasCrashed: true };
  }

  override render() {
    if (!this.state.hasCrashed) return this.props.children;
    return (
      <Notice tone="bad">
        This page could not be shown. Reload it; the browser’s console has the cause.
      </Notice>
    );
  }
}
