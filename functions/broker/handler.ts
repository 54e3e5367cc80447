import { brokerEnvironment } from '../cell/environment.ts';
import { withRequestIds } from '../platform/environment.ts';
import { createBroker } from './service.ts';

const resources = brokerEnvironment('broker');

export const handler = withRequestIds(resources.logger, createBroker(resources));
