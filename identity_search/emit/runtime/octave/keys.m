% Keys: comparing them exactly, sorting by them, and grouping equal ones.

function y = sorted_key(key)
    y = sort(key, 1);
end

function order = ranking_of(key)
    % The places that sort each column, counted from 0.
    [~, order] = sort(key, 1);
    order = order - 1;
end

function y = rows_back(x, order)
    % Undo rows_at(x, order).
    [~, inverse] = sort(order, 1);
    y = rows_at(x, inverse - 1);
end

function [u, v] = key_codes(u, v)
    % Integers from 1 on that compare as the keys do, on the same batch axes.
    if ~strcmp(class(u), class(v))
        if any(double(u(:)) ~= u(:)) || any(double(v(:)) ~= v(:))
            error('fast:keys', 'integers beyond 2^53 can be compared only with integers of the same class');
        end
        [u, v] = deal(double(u), double(v));
    end
    batch = joint_size(with_rows(u, 1), with_rows(v, 1));
    [u, v] = deal(repeat_to(u, batch), repeat_to(v, batch));
    [~, ~, codes] = unique([u(:); v(:)]);
    v = reshape(codes(numel(u) + 1:end), size(v));
    u = reshape(codes(1:numel(u)), size(u));
end

function [u, v] = joint_codes(varargin)
    % Codes that compare as the rows of keys do in a dictionary. The keys are pairs of u and v.
    [u, v] = key_codes(varargin{1:2});
    for at = 3:2:numel(varargin)
        [more_u, more_v] = key_codes(varargin{at:at + 1});
        span = numel(more_u) + numel(more_v);
        [u, v] = key_codes(u * span + more_u, v * span + more_v);
    end
end

function groups = equal_groups(varargin)
    % For each j and each i the number of its group. Batches share no group.
    [u, v] = joint_codes(varargin{:});
    lanes = with_rows(u, 1);
    batch = reshape(1:prod(lanes), lanes);
    [groups.u, groups.v] = joint_codes(u, v, batch + 0 * u, batch + 0 * v);
end

function counts = group_counts(groups)
    counts = group_sums(groups, ones(size(groups.u)));
end

function y = group_sums(groups, x)
    shape = joint_size(size(groups.u), size(x));
    count = numel(groups.u) + numel(groups.v);
    lanes = [1, shape(2:end)];
    lanes(find(with_rows(groups.u, 1) ~= 1)) = 1;  % the weights' own axes
    offsets = count * reshape(0:prod(lanes) - 1, lanes);
    cells = groups.u + offsets;
    x = repeat_to(x, shape);
    totals = full(sparse(cells(:), 1, double(x(:)), count * prod(lanes), 1));
    asked = groups.v + offsets;
    y = cast(reshape(totals(asked), size(asked)), class(x));
end
