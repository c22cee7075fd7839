// The answers of the HTTP API, as far as the pages use them. docs/http-api.md describes them.

export interface StatusDetail { type: string; message: string }

export interface Reading {
  signal: string; kind: string; value?: number; target: number; need: number;
  leading?: boolean; predictive?: boolean;
}

export interface Summary {
  name: string; status: string; statusDetails: StatusDetail[];
  targetSize: number; recommendedSize?: number; currentSize: number; servingSize: number;
  provider?: string; mode?: string; minNumReplicas?: number; maxNumReplicas?: number;
  reason?: string; readings: Reading[]; windowAgeSec: number;
}

export interface ListedGroup extends Summary { description?: string; trend: [number, number][] }

export interface GroupList { time: number; groups: ListedGroup[] }

export interface Instance {
  name: string; state: string; address: string; port?: number; zone?: string; since?: string; note?: string;
  health?: string; healthDetail?: string; protected?: boolean; busy?: boolean; values?: Record<string, number>;
}

export interface Occurrence { name: string; minRequiredReplicas: number; start: string; end: string }

export interface Group extends Summary {
  spec: { description?: string }; instances: Instance[]; instanceCount: number; upcoming: Occurrence[];
}

export type Column = (number | null)[];

export interface Decision {
  sequence: number; time: number; previousTargetSize: number; targetSize: number; rule: string; reason: string;
}

export interface Chart {
  from: number; to: number; stepSec: number; partial: boolean; time: number[];
  leastServing: Column; serving: Column; target: Column; recommended: Column;
  minimum: Column; maximum: Column; scheduled: Column; forecast: Column;
  signals: Record<string, { mean: Column; peak: Column; target: Column } | undefined>;
  decisions: Decision[]; decisionCount: number;
}

export interface Explanation {
  time: string; targetSize: number; recommendedSize?: number; rule: string; reason: string; asks: string[];
  forecasts?: { summary: string }[]; scaleOut: string; scaleIn: string; statusDetails: StatusDetail[];
}

export interface Run {
  start: string; end: string; stepSec: number; instanceHours: number; cost?: number; unserved: number;
  overloadedSec: number; created: number; minSize: number; maxSize: number;
  series: { time: string; demand: number; size: number; serving: number; shortfall: number }[];
}

export interface Report { runs: [Run, Run]; notes?: string[] }

/** A page is shown until its signal aborts. The router calls refresh at first, and after each change on the server. */
export interface Page { title: string; element: HTMLElement; refresh: () => Promise<void> }
