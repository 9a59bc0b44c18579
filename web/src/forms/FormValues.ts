/** What a form holds at the moment it is sent. It is kept nowhere else. */
export class FormValues {
  constructor(private readonly data: FormData) {}

  /** Exactly as typed. */
  raw(name: string): string {
    const value = this.data.get(name);
    return typeof value === "string" ? value : "";
  }

  text(name: string): string {
    return this.raw(name).trim();
  }

  optional(name: string): string | undefined {
    return this.text(name) || undefined;
  }

  number(name: string): number | undefined {
    return this.text(name) ? Number(this.text(name)) : undefined;
  }

  flag(name: string): boolean {
    return this.data.has(name);
  }

  /** What `NameFields` asked for. */
  names() {
    const name = this.text("metadata.name");
    return { displayName: this.optional("displayName") ?? name, metadata: { name } };
  }
}
