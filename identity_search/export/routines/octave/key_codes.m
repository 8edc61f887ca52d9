function [u, v] = key_codes(u, v)
    % Whole numbers from 1 on that compare as the keys do, on the same batch axes.
    if ~strcmp(class(u), class(v))
        if any(double(u(:)) ~= u(:)) || any(double(v(:)) ~= v(:))
            error('fast:keys', 'integers beyond 2^53 can be compared only with integers of the same class');
        end
        [u, v] = deal(double(u), double(v));
    end
    batch = joint_size(with_rows(u, 1), with_rows(v, 1));
    [u, v] = deal(repeated_to(u, batch), repeated_to(v, batch));
    [~, ~, codes] = unique(finite_key([u(:); v(:)]));
    v = reshape(codes(numel(u) + 1:end), size(v));
    u = reshape(codes(1:numel(u)), size(u));
end
