export interface Violation {
  path: string;
  message: string;
}

export interface ReportedError {
  message: string;
  extensions?: { code?: string; violations?: Violation[]; requestId?: string };
}

export class ApiError extends Error {
  constructor(
    message: string,
    readonly code: string,
    readonly violations: Violation[] = [],
  ) {
    super(message);
  }

  static reported({ message, extensions }: ReportedError) {
    return new ApiError(message, extensions?.code ?? "INTERNAL", extensions?.violations);
  }

  static from(error: unknown) {
    return error instanceof ApiError ? error : new ApiError(String(error), "INTERNAL");
  }
}
